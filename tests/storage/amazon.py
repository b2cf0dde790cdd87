"""A proxy on loopback before MinIO, which refuses chosen requests as Amazon does."""

import http.client
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

EXPIRED = (400, "ExpiredToken")
DENIED = (403, "AccessDenied")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # An upload waits for "100 Continue".
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if refusal := self.server.refuse(self):
            status, code = refusal
            content = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"
            if self.command == "POST":  # to STS
                content = f"<ErrorResponse>{content}</ErrorResponse>"
            content, headers = content.encode(), [("Content-Length", len(content))]
        else:
            upstream = http.client.HTTPConnection(self.server.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            status, headers, content = response.status, response.getheaders(), response.read()
            upstream.close()
        self.server.sent_bytes += len(content)
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def amazon_before(minio):
    """Yield the proxy. Its `refuse` takes a request, and returns a status and an error code, or None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.upstream, proxy.refuse = minio.address, lambda request: None
        proxy.sent_bytes = 0
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def from_the_first(is_trigger, refusal):
    """Refuse the first request that `is_trigger` picks, and every one after it."""
    triggered = threading.Event()

    def refuse(request):
        if is_trigger(request):
            triggered.set()
        return refusal if triggered.is_set() else None

    return refuse
