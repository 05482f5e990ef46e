"""Has a real Kubernetes API server on loopback validate the manifests, and docker-compose the compose file."""

import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from scripts.servers import free_port

ROOT = Path(__file__).parent.parent


@contextmanager
def api_server():
    """Yields the start of a kubectl command for it."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        (etcd, peer), port, token = (
            (f"http://127.0.0.1:{free_port()}" for _ in range(2)),
            free_port(),
            secrets.token_hex(),
        )
        Path(folder, "tokens").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", "key"], cwd=folder, check=True, capture_output=True)
        commands = (
            f"etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} --listen-peer-urls={peer}",
            f"kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --secure-port={port} --cert-dir=."
            " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24"
            " --token-auth-file=tokens --authorization-mode=RBAC --service-account-issuer=local"
            " --service-account-key-file=key --service-account-signing-key-file=key",
        )
        for command in commands:
            process = stack.enter_context(subprocess.Popen(command.split(), cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        kubectl = ["kubectl", "--kubeconfig=/dev/null", f"--server=https://127.0.0.1:{port}", f"--token={token}"]
        kubectl += [f"--certificate-authority={folder}/apiserver.crt", f"--cache-dir={folder}"]
        while subprocess.run([*kubectl, "get", "--raw=/readyz"], capture_output=True).returncode:
            if process.poll() is not None:
                raise RuntimeError("The API server did not start.")
            time.sleep(0.5)
        yield kubectl


def main(keda_crd=None):
    subprocess.run(["docker-compose", "--profile=*", "config", "--quiet"], cwd=ROOT, check=True)
    print("The compose file is valid.", flush=True)
    with api_server() as kubectl:
        # A pod that the restricted policy would refuse gives its deployment only a warning.
        apply = [*kubectl, "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename"]
        if keda_crd:
            subprocess.run([*apply, keda_crd], check=True)
            subprocess.run([*kubectl, "wait", "--for=condition=established", "crd/scaledobjects.keda.sh"], check=True)
        else:
            print("Without KEDA_CRD, the ScaledObject is not checked.", flush=True)
        for folder in "k8s", "k8s/trial":
            objects = yaml.safe_load_all(subprocess.check_output(["kubectl", "kustomize", ROOT / folder]))
            known = [each for each in objects if keda_crd or each["kind"] != "ScaledObject"]
            subprocess.run([*apply, "-"], input=yaml.dump_all(known), text=True, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
