"""The server. It shows people's faces, so it answers only this machine's own browser, and only with its token."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from typing import Self

import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ddray.detection.folder import Detection
from ddray.errors import InputError
from ddray.review.desk import Desk
from ddray.review.routes import review_app

HOST = "127.0.0.1"
LAST_ANSWERS_S = 5
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Review:
    """A review page that is being served, until `close` or the end of a `with` block."""

    def __init__(self, folder: str, page: Callable[[Detection], str], port: int = 0) -> None:
        token, listener = secrets.token_urlsafe(24), _listening(port)
        try:
            self._desk = Desk(folder, page)
        except BaseException:
            listener.close()
            raise
        self.address = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
        config = uvicorn.Config(
            _guarded(review_app(self._desk, token), token),
            log_config=None,
            access_log=False,  # Its lines would hold the token.
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=LAST_ANSWERS_S,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._ended = threading.Event()
        self._thread.start()
        self._desk.start()

    def open_in_browser(self) -> None:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(self.address,), daemon=True).start()

    def wait(self) -> None:
        """Block until Ctrl+C, or until another thread closes it."""
        self._ended.wait()

    def close(self) -> None:
        """Stop serving, and bring the folder's tables up to date."""
        self._server.should_exit = True
        self._thread.join(2 * LAST_ANSWERS_S)
        self._desk.close()
        self._ended.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"The port {port} cannot be used: {error}. Choose another, or leave out --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        fault = _fault(HTTPConnection(scope), token)
        await (PlainTextResponse(fault, 403) if fault else app)(scope, receive, send_with_headers)

    return guard


def _fault(request: HTTPConnection, token: str) -> str | None:
    """The token is never put in a cookie, which a browser would also send to this machine's other ports."""
    host = request.headers.get("host", "")
    name, _, port = host.partition(":")
    if name not in (HOST, "localhost") or (port and not port.isdigit()):  # Any port will do, for the sake of `ssh -L`.
        return f"This page answers only as {HOST}."
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return "This page answers no other site."
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return "Open the whole address that `ddray review` printed, with its token. It is new at each start."
    return None
