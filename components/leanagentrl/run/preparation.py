"""What a coordinator tells the operator before its run has metrics to serve."""

import logging
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from leanagentrl.spec.progress import PROGRESS_PATH, Progress

log = logging.getLogger(__name__)


class Preparation(ThreadingHTTPServer):
    """Holds the metrics port until it is closed."""

    def __init__(self, address: tuple[str, int], doing: str, trouble: Callable[[], str]) -> None:
        super().__init__(address, _Handler)
        self._doing, self._trouble = doing, trouble
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def begin(self, doing: str) -> None:
        log.info("Now %s", doing)
        self._doing = doing

    def progress(self) -> Progress:
        return Progress(preparing=self._doing, trouble=self._trouble())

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
            self.wfile.write(self.server.progress().model_dump_json(exclude_unset=True).encode())
