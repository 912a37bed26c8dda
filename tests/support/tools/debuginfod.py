"""A debuginfod server on loopback, which a test can keep from answering."""

import contextlib
import http.server
import os
import threading


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.asked, self.may_answer = files, [], threading.Event()
        self.environment = os.environ | {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
            "no_proxy": "127.0.0.1",
        }


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        build_id = self.path.removeprefix("/buildid/").removesuffix("/debuginfo")
        self.server.asked.append(build_id)
        self.server.may_answer.wait()
        file = self.server.files.get(build_id)
        with contextlib.suppress(ConnectionError):  # the client may have given up
            self.send_response(200 if file else 404)
            self.end_headers()
            self.wfile.write(file.read_bytes() if file else b"")


@contextlib.contextmanager
def debuginfod(folder, files, stalls=False):
    """Serves `files` by build id. With `stalls`, requests block until `may_answer` is set."""
    with Server(folder, files) as server:
        if not stalls:
            server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()
