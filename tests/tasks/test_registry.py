"""A stand-in for a registry with tokens and pages. tests/e2e/test_building.py asks a real one."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from leanagentrl.tasks.registry import missing_images


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query, repository = parse_qs(url.query), url.path.removeprefix("/v2/").removesuffix("/tags/list")
        if url.path == "/token":
            self.answer(200, {"token": query["scope"][0]})
        elif self.headers["Authorization"] != "Bearer repository:public:pull":
            realm = f"http://127.0.0.1:{self.server.server_port}/token"
            challenge = f'Bearer realm="{realm}",service="a,b",scope="repository:{repository}:pull"'
            self.answer(401, {}, {"WWW-Authenticate": challenge})
        elif "last" in query:
            self.answer(200, {"tags": ["b"]})
        else:
            self.answer(200, {"tags": ["a"]}, {"Link": f'<{url.path}?last=a>; rel="next"'})

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def address():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_every_page_is_read_and_a_registry_that_needs_a_login_refuses_no_task(address, caplog):
    images = [f"{address}/{repository}:{tag}" for repository in ("public", "private") for tag in "abc"]
    assert missing_images(images) == {f"{address}/public:c"}
    assert f"{address}/private cannot be listed (status 401)" in caplog.text
