"""From the Kafka settings to aiokafka's keywords for TLS and for logging in."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings


def _is_no_login(record: logging.LogRecord) -> bool:
    return not any(type(each).__name__.startswith("SaslAuthenticate") for each in record.args or ())


# At the debug level aiokafka logs every request, and so the password.
logging.getLogger("aiokafka.conn").addFilter(_is_no_login)


def security_protocol(settings: Settings) -> str:
    """A password goes without TLS only where that is asked for."""
    if settings.kafka_security_protocol:
        return settings.kafka_security_protocol
    if settings.kafka_username:
        return "SASL_SSL"
    return "SSL" if settings.kafka_ca_file or settings.kafka_cert_file else "PLAINTEXT"


def security_options(settings: Settings) -> dict[str, Any]:
    if settings.kafka_password and not settings.kafka_username:
        raise PagetrailError("kafka_password is set, but kafka_username is not. Set both.")
    if settings.kafka_key_file and not settings.kafka_cert_file:
        raise PagetrailError("kafka_key_file is set, but kafka_cert_file is not. Set both.")
    protocol = security_protocol(settings)
    options: dict[str, Any] = {"security_protocol": protocol}
    if protocol.startswith("SASL"):
        if not settings.kafka_password:
            raise PagetrailError(f"Kafka's {protocol} needs a login. Set both kafka_username and kafka_password.")
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password
    if protocol.endswith("SSL"):
        options["ssl_context"] = _tls_context(settings)
    return options


def _tls_context(settings: Settings) -> ssl.SSLContext:
    ca, cert, key = (_readable(settings, f"kafka_{part}_file") for part in ("ca", "cert", "key"))
    with _complaining(f"kafka_ca_file {ca} holds no certificate. Give a file in PEM."):
        context = ssl.create_default_context(cafile=ca)

    # Without this, OpenSSL would ask at the terminal.
    def refuse_password() -> NoReturn:
        raise PagetrailError(f"The key in {key or cert} is encrypted. Decrypt it with `openssl pkey`.")

    if cert:
        with _complaining(f"kafka_cert_file {cert} and kafka_key_file are not a certificate and its key, in PEM."):
            context.load_cert_chain(cert, key, refuse_password)
    return context


def _readable(settings: Settings, name: str) -> str | None:
    """OpenSSL does not say which file it missed."""
    path: str = getattr(settings, name)
    if not path:
        return None
    if "-----BEGIN" in path:
        raise PagetrailError(f"{name} is the text of a PEM file. Give the file's path.")
    try:
        Path(path).open("rb").close()
    except OSError as error:
        raise PagetrailError(f"Cannot read {name} {path}: {error.strerror}.") from None
    return path


@contextmanager
def _complaining(message: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLError:
        raise PagetrailError(message) from None
