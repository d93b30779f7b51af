"""What a coordinator tells the operator before its run has metrics to serve."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from leanagentrl.spec.progress import PROGRESS_PATH, Progress


class Preparation(ThreadingHTTPServer):
    """Holds the metrics port until it is closed."""

    def __init__(self, address: tuple[str, int], doing: str) -> None:
        super().__init__(address, _Handler)
        self.doing = doing
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Preparation
    timeout = 30

    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        if self.path == PROGRESS_PATH:  # A scrape gets no series: zeros would pass for a counter's reset.
            self.wfile.write(
                Progress(preparing=self.server.doing).model_dump_json(exclude_unset=True).encode()
            )
