"""TLS for the gRPC port, following certificates as they are renewed."""

import logging
import ssl
from pathlib import Path

import grpc

from middleout.config.schema import Tls
from middleout.config.validate import ConfigError
from middleout.config.watch import FileWatch
from middleout.logs import log


class Certificates:
    def __init__(self, settings: Tls) -> None:
        self._settings = settings
        files = settings.cert_file, settings.key_file, settings.client_ca_file
        self._watch = FileWatch(lambda: [Path(file) for file in files if file])
        self._current = self._read()
        self._renewed: grpc.ServerCertificateConfiguration | None = None

    def credentials(self) -> grpc.ServerCredentials:
        is_mutual = bool(self._settings.client_ca_file)
        return grpc.dynamic_ssl_server_credentials(self._current, self._take_renewed, is_mutual)

    def reload_if_changed(self) -> None:
        if self._watch.poll():
            try:
                self._renewed = self._read()
            except ConfigError as error:
                log(logging.ERROR, "certificate_refused", error=str(error))
            else:
                log(logging.INFO, "certificate_reloaded")

    def _take_renewed(self) -> grpc.ServerCertificateConfiguration:
        """gRPC asks before each handshake; None keeps what it has."""
        renewed, self._renewed = self._renewed, None
        return renewed  # type: ignore[return-value]

    def _read(self) -> grpc.ServerCertificateConfiguration:
        settings = self._settings
        try:
            # gRPC would take a key that doesn't match its certificate, and then fail everyone.
            check = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            check.load_cert_chain(settings.cert_file, settings.key_file, password="")
            authority = None
            if settings.client_ca_file:
                check.load_verify_locations(settings.client_ca_file)
                authority = Path(settings.client_ca_file).read_bytes()
            pair = Path(settings.key_file).read_bytes(), Path(settings.cert_file).read_bytes()
        except OSError as error:
            raise ConfigError(
                f"listen.tls: {settings.cert_file}, its key or the CA can't be used: {error}"
            ) from None
        return grpc.ssl_server_certificate_configuration([pair], authority)
