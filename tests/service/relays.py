"""What stands between a client and a server: a gateway to MinIO, and a forwarded port."""

import http.client
import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

FULL = b"<Error><Code>XMinioStorageFull</Code></Error>"


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.upstream, self.port = ("127.0.0.1", upstream), self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, client_address):
        """Either end may be killed at any moment, and the other then sees its connection drop."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Gateway(_Relay):
    """Lists each request to MinIO, and lets a fault strike just as a chosen one arrives.

    Any `answers` are given first, in place of MinIO's.
    """

    def __init__(self, upstream):
        super().__init__(upstream, _Request)
        self.lock = threading.Lock()
        self.reset()

    def reset(self):
        self.requests, self.full, self._trap = [], False, None
        self.delay, self.renamed, self.answers = 0, ("", ""), []

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def on(self, pattern, count, strike):
        """Hold the request that makes `count` matches until `strike` has returned."""
        self._trap = pattern, count, strike

    def note(self, request):
        with self.lock:
            self.requests.append(request)
            pattern, count, strike = self._trap or ("^$", 0, None)
            if not re.search(pattern, request) or len(self.seen(pattern)) < count:
                return
            self._trap = None
        strike()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.minio = http.client.HTTPConnection(*self.server.upstream)

    def finish(self):
        self.minio.close()
        super().finish()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.note(f"{self.command} {self.path}")
        time.sleep(self.server.delay)
        if self.server.full and self.command == "PUT":
            status, headers, body = 507, {}, FULL
        elif self.server.answers:
            status, headers, body = self.server.answers.pop(0)
        else:
            shown, real = self.server.renamed
            self.minio.request(
                self.command, self.path.replace(shown, real), body, dict(self.headers)
            )
            answer = self.minio.getresponse()
            status, headers, body = answer.status, dict(answer.headers), answer.read()
            if shown and "list-type" in self.path:
                body = body.replace(real.encode(), shown.encode())
                headers["Content-Length"] = len(body)
        headers.pop("Transfer-Encoding", None)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class Forward(_Relay):
    """As `kubectl port-forward`."""

    def __init__(self, upstream):
        super().__init__(upstream, _Stream)


class _Stream(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.upstream) as far:
            threading.Thread(target=_pour, args=[far, self.request], daemon=True).start()
            _pour(self.request, far)


def _pour(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
