"""The file server, with an ETag for each file, which it holds a request to.

If there is a file `NAME.swap`, that stands in for NAME in each request for a range.
"""

import hashlib
from http.server import ThreadingHTTPServer

from server import Handler


class Tagging(Handler):
    tag = '""'

    def send_file(self, name):
        if "Range" in self.headers and (self.folder / f"{name}.swap").exists():
            name += ".swap"
        self.tag = f'"{hashlib.sha1((self.folder / name).read_bytes()).hexdigest()}"'
        if self.headers.get("If-Match", self.tag) == self.tag:
            super().send_file(name)
        else:
            self.answer(412)

    def answer(self, status, body=b"", **headers):
        super().answer(status, body, ETag=self.tag, **headers)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Tagging)
    print(server.server_port, flush=True)
    server.serve_forever()
