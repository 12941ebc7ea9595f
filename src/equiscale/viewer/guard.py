"""What every request must pass, and what every response carries."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_MOST_ADDRESS_BYTES = 1024
_MOST_HEADER_BYTES = 2**15  # other local servers' cookies come along too
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Refuses oversized requests, and keeps the page and other sites apart."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        await (_refusal(scope) or self._app)(scope, receive, send_with_headers)


def _refusal(scope: Scope) -> PlainTextResponse | None:
    headers = Headers(scope=scope)
    if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
        status, reason = 413, "The viewer takes no request with a body."
    elif len(scope["path"]) + len(scope["query_string"]) > _MOST_ADDRESS_BYTES:
        status, reason = 414, "The address is too long."
    elif sum(len(name) + len(value) for name, value in headers.raw) > _MOST_HEADER_BYTES:
        status, reason = 431, "The headers are too long. Clear this browser's cookies for 127.0.0.1."
    else:
        return None
    return PlainTextResponse(reason, status, {"Connection": "close"})
