"""A loopback server that pages a CSV as dev.socrata.com/docs/paging describes, and misbehaves on request."""

import csv
import gzip
import io
import random
import threading
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        asked = dict(parse_qsl(address.query))
        server.requests.append({"path": address.path, **asked})
        fault = server.faults.pop(0) if server.faults else None
        if callable(fault):
            fault = fault()
        modified = server.modified and formatdate(server.modified, usegmt=True)
        if isinstance(fault, int) or (modified and self.headers["If-Modified-Since"] == modified):
            return self.send_error(fault or 304)
        rows = list(server.rows)
        if "$order" not in asked:
            random.Random(len(server.requests)).shuffle(rows)
        rows = rows[int(asked.get("$offset", 0)) :][: min(int(asked.get("$limit", 1000)), server.most)]
        csv.writer(text := io.StringIO(), quoting=server.quoting, lineterminator="\n").writerows(
            [server.header, *rows]
        )
        body = text.getvalue().encode()
        self.send_response(200)
        if modified:
            self.send_header("Last-Modified", modified)
        if server.compresses:
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body)
        self.end_headers()  # with no length, so that only the body can show a cut
        self.wfile.write(body[fault] if isinstance(fault, slice) else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(header, rows):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.header, server.rows, server.modified = header, rows, 1_700_000_000
        server.most, server.quoting, server.compresses = 50_000, csv.QUOTE_ALL, False
        server.faults, server.requests = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
