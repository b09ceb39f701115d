"""A loopback stand-in for the Hugging Face hub that serves one folder as any repository."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

MAIN = "1" * 40
CUT_AT = 100_000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((self.command, path))
        if hub.status != 200:
            self.reply(hub.status, b"refused")
        elif re.fullmatch(r"/api/models/[^/]+/[^/]+/tree/[^/]+", path):
            self.reply(200, json.dumps([listing(*item) for item in hub.files.items()]).encode())
        elif (found := re.fullmatch(r"/[^/]+/[^/]+/resolve/([^/]+)/(.+)", path)) and (
            data := hub.files.get(found[2])
        ):
            headers = {
                "X-Repo-Commit": MAIN if found[1] == "main" else found[1],
                "ETag": f'"{hashlib.sha256(data).hexdigest()}"',
            }
            data = bytes(len(data)) if found[2] in hub.zeroed else data
            start = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
            hub.starts.append((found[2], start))
            self.reply(206 if start else 200, data[start:], headers, hub.mishaps.get(found[2]))
        else:
            self.reply(404, b"not found")

    do_HEAD = do_GET

    def reply(self, status, body, headers=(), mishap=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:CUT_AT] if mishap else body)
            if mishap == "stall":
                self.server.over.wait()

    def log_message(self, *_):
        pass


def listing(path, data):
    digest = hashlib.sha256(data).hexdigest()
    entry = {"type": "file", "path": path, "size": len(data), "oid": digest[:40]}
    if path.endswith(".safetensors"):
        entry["lfs"] = {"oid": digest, "size": len(data), "pointerSize": 134}
    return entry


@contextmanager
def serve(folder):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    files = (file for file in folder.rglob("*") if file.is_file())
    hub.files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    hub.files |= {"pipeline.py": b"raise SystemExit", "vae/weights.bin": b"a pickle"}
    hub.requests, hub.zeroed, hub.status = [], set(), 200
    hub.starts, hub.mishaps, hub.over = [], {}, threading.Event()
    hub.url = f"http://127.0.0.1:{hub.server_port}"
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    try:
        yield hub
    finally:
        hub.over.set()
        hub.shutdown()
        hub.server_close()
