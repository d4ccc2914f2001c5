"""A STAC API and a file server with byte ranges, on loopback, which fails where it is told to.

It runs as a process of its own, since GDAL may hold the GIL while it waits for an answer.
"""

import json
import re
import sys
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

PAGE = 2
CONFORMS = [f"https://api.stacspec.org/v1.0.0/{name}" for name in ("core", "item-search")]


class Handler(BaseHTTPRequestHandler):
    """Serves the files of the folder named on the command line.

    A file `NAME.fail` lists statuses with which to answer the next requests for NAME, and
    `NAME.body.fail` those for requests that start past the file's header.

    As at Planetary Computer, `private/NAME` needs the signature that `token/...` gives, which is
    the text of the file `signature`.
    """

    folder = Path(sys.argv[-1])

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def fails(self, name):
        plan = self.folder / f"{name}.fail"
        statuses = plan.read_text().split() if plan.exists() else []
        if statuses:
            plan.write_text(" ".join(statuses[1:]))
            self.answer(int(statuses[0]))
        return bool(statuses)

    def do_GET(self):
        url, root = urlsplit(self.path), f"http://{self.headers['Host']}"
        name = url.path.strip("/")
        if self.fails(name.partition("/")[0] or "root"):
            return
        if name.startswith("private/"):
            name = name.removeprefix("private/")
            if parse_qs(url.query).get("sig") != [(self.folder / "signature").read_text()]:
                self.answer(403 if url.query else 409)
                return
        if name.startswith("token/"):
            token = f"sp=rl&sig={(self.folder / 'signature').read_text()}"
            expiry = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
            self.answer(200, json.dumps({"token": token, "msft:expiry": expiry}).encode())
        elif not name:
            links = [{"rel": "search", "href": f"{root}/search", "type": "application/geo+json"}]
            fields = {"type": "Catalog", "id": "test", "description": "", "stac_version": "1.0.0"}
            self.answer(
                200, json.dumps({**fields, "conformsTo": CONFORMS, "links": links}).encode()
            )
        elif name == "search":
            self.search(root, parse_qs(url.query))
        elif (self.folder / name).is_file():
            self.send_file(name)
        else:
            self.answer(404)

    do_HEAD = do_GET

    def search(self, root, query):
        west, south, east, north = map(float, query["bbox"][0].split(","))
        items = [json.loads(path.read_text()) for path in sorted(self.folder.glob("*.item"))]
        items = [
            item
            for item in items
            if item["collection"] in query.get("collections", [item["collection"]])
            and item["bbox"][0] <= east
            and item["bbox"][1] <= north
            and item["bbox"][2] >= west
            and item["bbox"][3] >= south
        ]
        start = int(query.get("start", [0])[-1])
        more = [{"rel": "next", "href": f"{root}{self.path}&start={start + PAGE}"}]
        page = {
            "features": items[start : start + PAGE],
            "links": more * (start + PAGE < len(items)),
        }
        self.answer(200, json.dumps({"type": "FeatureCollection", **page}).encode())

    def send_file(self, name):
        body = (self.folder / name).read_bytes()
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked:
            self.answer(200, body, Accept_Ranges="bytes")
        elif not (int(asked[1]) and self.fails(f"{name}.body")):
            first, last = int(asked[1]), min(int(asked[2]), len(body) - 1)
            self.answer(
                206, body[first : last + 1], Content_Range=f"bytes {first}-{last}/{len(body)}"
            )


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
