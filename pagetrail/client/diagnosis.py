"""Why no broker could be connected to. aiokafka only logs that, and raises the same error whatever the cause."""

import asyncio
import ssl
from contextlib import closing

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest

from pagetrail.client.security import security_options, security_protocol
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings

_PROBE_SECONDS = 5
_TLS_ALERT = 0x1503


async def diagnosis(settings: Settings) -> PagetrailError | None:
    """Tries each broker once more. None if none of them answers in a way that tells anything."""
    hosts = collect_hosts(settings.kafka_brokers, randomize=False)
    found = await asyncio.gather(*(_probe(settings, host, port) for host, port, _ in hosts))
    return min(filter(None, found), key=lambda error: isinstance(error, Unavailable), default=None)


async def _probe(settings: Settings, host: str, port: int) -> PagetrailError | None:
    greeted = False
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            with closing(await create_conn(host, port, **security_options(settings))) as connection:
                greeted = True
                await connection.send(MetadataRequest([]))
    except (KafkaError, OSError) as error:
        return _explanation(settings, f"Kafka at {host}:{port}", error, greeted)
    return None


def _explanation(settings: Settings, kafka: str, error: Exception, greeted: bool) -> PagetrailError | None:
    protocol, mechanism = security_protocol(settings), settings.kafka_sasl_mechanism
    match error.__cause__ or error:
        case SaslAuthenticationFailed():
            return PagetrailError(
                f"{kafka} refused the {mechanism} login of {settings.kafka_username}. "
                "Check kafka_username, kafka_password and kafka_sasl_mechanism."
            )
        case UnsupportedSaslMechanismError():
            return PagetrailError(f"{kafka} does not offer {mechanism}. Set kafka_sasl_mechanism to one that it does.")
        case IllegalSaslStateError():
            return PagetrailError(f"{kafka} takes no login on that port. Check the port, or unset kafka_username.")
        case ssl.SSLCertVerificationError(verify_message=why):
            return PagetrailError(
                f"{kafka} has a certificate that is not trusted: {why.rstrip('.')}. "
                "Check kafka_ca_file, and the name in kafka_brokers."
            )
        case ssl.SSLError(reason=str(why)) if "ALERT" in why:
            return PagetrailError(
                f"{kafka} refused the TLS connection ({why}). "
                "If it wants a client certificate, check kafka_cert_file and kafka_key_file."
            )
        # aiokafka takes the first bytes of the alert for the length of an answer.
        case asyncio.IncompleteReadError(expected=int(length)) if length >> 16 == _TLS_ALERT:
            return PagetrailError(
                f"{kafka} speaks TLS, not {protocol}. Set kafka_security_protocol to SSL or SASL_SSL."
            )
    if not isinstance(error, KafkaConnectionError | ConnectionResetError | ssl.SSLError):
        return None
    if greeted and not protocol.startswith("SASL"):
        return PagetrailError(f"{kafka} wants a login. Set kafka_username and kafka_password, with SASL_SSL.")
    # A proxy in front of a broker that is away hangs up too, so these may pass.
    if not isinstance(error, KafkaConnectionError):
        return Unavailable(
            f"{kafka} hung up on the TLS handshake. If that port has no TLS, set kafka_security_protocol."
        )
    wish = "want a client certificate (kafka_cert_file)" if protocol.endswith("SSL") else "want TLS"
    return Unavailable(f"{kafka} hung up on {protocol}. It may be starting, or {wish}. Check kafka_security_protocol.")
