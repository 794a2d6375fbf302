"""Serves the page on a loopback port."""

import mimetypes
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError

from rolecall.core.errors import InputError, RolecallError, describe
from rolecall.project import Project
from rolecall.review.editor import Outdated
from rolecall.ui import document_routes, project_routes
from rolecall.ui.access import LOOPBACK, Access, problem
from rolecall.ui.chatting import Chatting
from rolecall.ui.learner import Learner

_MOST_BYTES = 1_000_000

# Some Windows registries call scripts plain text, and a browser then refuses them as modules.
mimetypes.add_type("text/javascript", ".js")


class PageServer:
    """Listens from the moment that it is made. Port 0 takes any free one."""

    def __init__(self, project: Project, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"Port {port} cannot be used: {error.strerror}. Give another --port") from None
        self.access = Access()
        self.address = f"http://{LOOPBACK}:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            _app(project, self.access), log_level="warning", proxy_headers=False, timeout_graceful_shutdown=2
        )
        self._server = uvicorn.Server(config)

    @property
    def link(self) -> str:
        """The token is in the fragment, which browsers do not send."""
        return f"{self.address}/#token={self.access.token}"

    def one_time_link(self) -> str:
        return f"{self.address}/#ticket={self.access.new_ticket()}"

    def run(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _app(project: Project, access: Access) -> FastAPI:
    learner, chatting = Learner(project.folder), Chatting(project)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        learner.stop()

    app = FastAPI(
        openapi_url=None,  # FastAPI's own documentation pages load from a CDN.
        # A variable left in the environment would upload requests, with their searches and document ids.
        telemetry={"auto_configure": False, "exclude": lambda _: True},
        max_body_size=_MOST_BYTES,
        lifespan=lifespan,
    )
    app.middleware("http")(access.guard)
    for kind in (RolecallError, ValidationError, RequestValidationError, OSError):
        app.add_exception_handler(kind, _report)
    app.post("/ticket")(access.redeem)
    app.include_router(document_routes.router(project), prefix="/api")
    app.include_router(project_routes.router(project, learner, chatting), prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _report(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return problem(400, f"{first['loc'][-1]}: {first['msg']}")
    is_bad_input = isinstance(error, InputError | ValidationError)
    return problem(409 if isinstance(error, Outdated) else 400 if is_bad_input else 503, describe(error))
