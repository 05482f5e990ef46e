"""A real Kafka broker and a real Redis on loopback, which keep nothing. Run this to try a worker by hand."""

import base64
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from streamer.private_redis import private_redis

JARS = Path(__file__).parent.parent / ".cache" / "kafka"
PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
auto.create.topics.enable=false
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def private_kafka(port):
    """Yields its address."""
    if not any(JARS.glob("kafka_*.jar")):
        raise RuntimeError("The Kafka broker has not been fetched. Run `make kafka`.")
    program = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    java = [program, "-Xmx768m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*"]
    with tempfile.TemporaryDirectory(prefix="pagetrail-kafka-") as folder:
        properties, log = Path(folder, "server.properties"), Path(folder, "log")
        properties.write_text(PROPERTIES.format(port=port, controller=free_port(), folder=folder))
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", properties]
        subprocess.run([*java, *formatting], check=True, stdout=subprocess.DEVNULL)
        with (
            log.open("w") as out,
            subprocess.Popen([*java, "kafka.Kafka", properties], stdout=out, stderr=out) as broker,
        ):
            try:
                while not is_listening(port):
                    if broker.poll() is not None:
                        raise RuntimeError(f"Kafka did not start:\n{log.read_text()}")
                    time.sleep(0.05)
                yield f"127.0.0.1:{port}"
            finally:
                broker.kill()


def main():
    for port in 6379, 9092:
        if is_listening(port):
            sys.exit(f"Something already listens on port {port}. Stop it, or point Pagetrail at it.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), private_redis(6379) as redis, private_kafka(9092) as kafka:
        print(f"Redis is at {redis} and Kafka at {kafka}. Ctrl-C stops both and deletes their data.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
