"""A throw-away authority, and certificates from it for a server on loopback and for a client."""

import subprocess
from pathlib import Path
from typing import NamedTuple

CLIENT_NAME = "client"
# In a file of its own, so that the system's openssl.cnf adds nothing. Python 3.13 insists on the key identifiers.
CONFIG = """
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[holder]
basicConstraints = CA:FALSE
authorityKeyIdentifier = keyid
subjectAltName = IP:127.0.0.1, DNS:localhost
"""


class Certificates(NamedTuple):
    """Paths of PEM files. The keys have no password."""

    ca: Path
    server_cert: Path
    server_key: Path
    client_cert: Path
    client_key: Path


def make_certificates(folder):
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "openssl.cnf").write_text(CONFIG)

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    request = "req -config openssl.cnf -nodes -newkey rsa:2048"
    openssl(f"{request} -x509 -days 30 -extensions authority -subj /CN=authority -keyout ca.key -out ca.pem")
    for serial, name in enumerate(["server", CLIENT_NAME], 1):
        openssl(f"{request} -subj /CN={name} -keyout {name}.key -out {name}.csr")
        openssl(
            f"x509 -req -in {name}.csr -days 30 -sha256 -CA ca.pem -CAkey ca.key -set_serial {serial} "
            f"-extfile openssl.cnf -extensions holder -out {name}.pem"
        )
    names = "ca.pem", "server.pem", "server.key", f"{CLIENT_NAME}.pem", f"{CLIENT_NAME}.key"
    return Certificates(*(folder / name for name in names))
