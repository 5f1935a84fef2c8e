"""TLS, mutual TLS and the bearer token."""

import hmac
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health

from rankone.errors import Unauthenticated
from rankone_server import metrics
from rankone_server.rpc.service import SERVICE
from rankone_server.rpc.statuses import Context, abort
from rankone_server.settings import Settings, StartupError


def tls_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    cert, key, client_ca = settings.tls_cert, settings.tls_key, settings.tls_client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise StartupError("TLS needs both --tls-cert and --tls-key")
    # gRPC would report a bad file only as a failure to listen.
    check = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        check.load_cert_chain(cert, key, password="")
    except OSError as error:
        message = f"{cert} and {key} are not a PEM certificate and its unencrypted key: {error}"
        raise StartupError(message) from None
    if client_ca:
        try:
            check.load_verify_locations(client_ca)
        except OSError as error:
            raise StartupError(f"{client_ca} holds no PEM certificate: {error}") from None
    return grpc.ssl_server_credentials(
        [(key.read_bytes(), cert.read_bytes())],
        root_certificates=client_ca.read_bytes() if client_ca else None,
        require_client_auth=client_ca is not None,
    )


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses every call but a health check unless it has `authorization: Bearer TOKEN`."""

    def __init__(self, token_file: Path) -> None:
        token = token_file.read_text("utf-8-sig", errors="replace").strip()
        if not (token and token.isascii() and token.isprintable()):
            raise StartupError(f"{token_file} must hold the token: one line of printable ASCII")
        self._token = token.encode()

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        service, _, rpc = handler_call_details.method.removeprefix("/").partition("/")
        if service == health.SERVICE_NAME or self._has_token(handler_call_details):
            return await continuation(handler_call_details)
        label = rpc if rpc in SERVICE.methods_by_name else "other"
        # A streaming handler suits any kind of call, and runs before the request is read.
        return grpc.stream_stream_rpc_method_handler(partial(_refuse, label))

    def _has_token(self, details: grpc.HandlerCallDetails) -> bool:
        for key, value in details.invocation_metadata:
            if key == "authorization" and isinstance(value, str):
                scheme, _, token = value.partition(" ")
                given = token.strip().encode(errors="replace")
                return scheme.lower() == "bearer" and hmac.compare_digest(given, self._token)
        return False


async def _refuse(rpc: str, _: object, context: Context) -> None:
    metrics.REQUESTS[rpc, metrics.NONE, "UNAUTHENTICATED"] += 1
    message = "this server needs its token, in the metadata 'authorization: Bearer TOKEN'"
    await abort(context, Unauthenticated(message))
