"""Who may use the page. Reading needs the token too, since other users of a machine can reach its ports."""

import secrets

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from starlette.middleware.base import RequestResponseEndpoint

LOOPBACK = "127.0.0.1"

_HOSTS = (LOOPBACK, "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Access:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self._ticket: str | None = None

    def new_ticket(self) -> str:
        """Buys the token once. Other users can read the command line that opens a browser."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    async def redeem(self, request: Request) -> Response:
        if not (self._ticket and _presents(request, self._ticket)):
            return problem(401, "This link has been used. Open the one that `rolecall ui` printed")
        self._ticket = None
        return JSONResponse({"token": self.token})

    async def guard(self, request: Request, proceed: RequestResponseEndpoint) -> Response:
        response = self._refusal(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # Any port will do, so that the page works through an SSH tunnel.
        name, _, port = host.partition(":")
        if name not in _HOSTS or not (port or "80").isdecimal():
            return problem(403, f"The page answers only at {' and '.join(_HOSTS)}")
        if origin is not None and origin != f"http://{host}":
            return problem(403, "Requests from other sites are refused")
        if request.scope["path"].startswith("/api/") and not _presents(request, self.token):
            return problem(401, "Open the link that `rolecall ui` printed. It holds the page's token")
        return None


def problem(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def _presents(request: Request, secret: str) -> bool:
    return secrets.compare_digest(
        request.headers.get("authorization", "").encode(), f"Bearer {secret}".encode()
    )
