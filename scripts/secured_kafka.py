"""A real Kafka broker on loopback with TLS, logins and access control, which keeps nothing."""

import asyncio
import tempfile
from contextlib import contextmanager
from pathlib import Path

from aiokafka.protocol.admin import CreateAclsRequest, DescribeAclsRequest

from pagetrail.client.kafka import admin_client
from pagetrail.settings import Settings
from scripts.certificates import make_certificates
from scripts.servers import Broker, free_port, is_listening

USER, PASSWORD = "ann", "s3cret-of-ann"
PROTOCOLS = "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"
# These follow the usual properties, and so replace them. Whoever comes by PLAINTEXT is the administrator.
SECURITY = """
listeners={listeners},CONTROLLER://127.0.0.1:{controller}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,{protocols}
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
ssl.keystore.type=PEM
ssl.keystore.location={folder}/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location={ca}
ssl.principal.mapping.rules=RULE:^CN=client$/{user}/
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_{user}="{password}";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-256
listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
"""
# Kafka's numbers for them.
RESOURCES = {"topic": 2, "group": 3}
OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Describe": 8}
LITERAL, ALLOW = 3, 3


class SecuredKafka(Broker):
    """It has a listener for each protocol. USER, by password or by the client certificate, starts with no rights."""

    def __init__(self, folder):
        self.certificates = made = make_certificates(folder)
        self._ports = {protocol: free_port() for protocol in PROTOCOLS}
        self.addresses = {protocol: f"127.0.0.1:{port}" for protocol, port in self._ports.items()}
        Path(folder, "keystore.pem").write_text(made.server_key.read_text() + made.server_cert.read_text())
        super().__init__(
            self._ports["PLAINTEXT"],
            folder,
            SECURITY,
            [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)],
            listeners=",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items()),
            protocols=",".join(f"{protocol}:{protocol}" for protocol in PROTOCOLS),
            ca=made.ca,
            modules="org.apache.kafka.common.security",
            user=USER,
            password=PASSWORD,
        )

    def _is_up(self):
        return all(map(is_listening, self._ports.values()))

    def allow(self, resource, name, *operations):
        """Give USER rights on a "topic" or a "group"."""

        async def allow():
            async with admin_client(Settings(kafka_brokers=self.addresses["PLAINTEXT"])) as admin:
                for operation in operations:
                    rule = RESOURCES[resource], name, LITERAL, f"User:{USER}", "*", OPERATIONS[operation], ALLOW
                    # aiokafka has the request, but no method for it.
                    [(code, message)] = (await admin._send_request(CreateAclsRequest(*rule))).creation_responses
                    if code:
                        raise RuntimeError(f"Kafka would not allow {operation} on {name}: {message}")
                    # The broker learns of it a moment after the controller.
                    while not (await admin._send_request(DescribeAclsRequest(*rule))).resources:
                        await asyncio.sleep(0.01)

        asyncio.run(allow())


@contextmanager
def secured_kafka():
    with tempfile.TemporaryDirectory(prefix="pagetrail-kafka-") as folder:
        broker = SecuredKafka(folder)
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()
