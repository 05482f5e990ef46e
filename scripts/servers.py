"""A real Kafka broker and a real Redis on loopback, which keep nothing. Run this to try a worker by hand."""

import base64
import os
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from streamer.demo.private_redis import private_redis

JARS = Path(__file__).parent.parent / ".cache" / "kafka"
USUAL_PORTS = [6379, 9092]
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
AS_USUAL = "auto.create.topics.enable=true\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """Its data outlive a restart."""

    def __init__(self, port, folder, extra_properties="", format_options=(), **values):
        """The extra properties can name the values, and the port, controller and folder, in braces."""
        if not any(JARS.glob("kafka_*.jar")):
            raise RuntimeError("The Kafka broker has not been fetched. Run `make kafka`.")
        self.port, self.address = port, f"127.0.0.1:{port}"
        self._properties, self._log = Path(folder, "server.properties"), Path(folder, "log")
        values |= {"port": port, "controller": free_port(), "folder": folder}
        self._properties.write_text((PROPERTIES + extra_properties).format(**values))
        self._process = None
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ["format", f"--cluster-id={cluster}", "-c", self._properties, *format_options]
        subprocess.run(_java("kafka.tools.StorageTool", *formatting), check=True, stdout=subprocess.DEVNULL)

    def start(self):
        with self._log.open("a") as out:
            self._process = subprocess.Popen(_java("kafka.Kafka", self._properties), stdout=out, stderr=out)
        while not self._is_up():
            if self._process.poll() is not None:
                raise RuntimeError(f"Kafka did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def _is_up(self):
        return is_listening(self.port)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


def _java(*arguments):
    program = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    return [program, "-Xmx768m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{JARS}/*", *arguments]


@contextmanager
def kafka_broker(port, extra_properties=""):
    with tempfile.TemporaryDirectory(prefix="pagetrail-kafka-") as folder:
        broker = Broker(port, folder, extra_properties)
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()


@contextmanager
def private_kafka(port):
    """Yields its address."""
    with kafka_broker(port) as broker:
        yield broker.address


def main():
    # Installing Redis often starts one of the system's on the usual port.
    ports = [free_port() if is_listening(usual) else usual for usual in USUAL_PORTS]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), private_redis(ports[0]) as redis, kafka_broker(ports[1], AS_USUAL) as broker:
        kafka = broker.address
        if ports != USUAL_PORTS:
            print("A usual port is taken. To use these servers, run this where you run Pagetrail:")
            print(f"  export PAGETRAIL_REDIS_URL={redis} PAGETRAIL_KAFKA_BROKERS={kafka}")
        print(f"Redis is at {redis} and Kafka at {kafka}. Ctrl-C stops both and deletes their data.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
