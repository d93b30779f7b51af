"""Real `git http-backend` and dulwich's LFS server at one address, as a forge has them."""

import base64
import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from socketserver import TCPServer

from dulwich.lfs import LFSPointer, LFSStore
from dulwich.lfs_server import LFSRequestHandler, LFSServer


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-qm", "Files", "--no-gpg-sign", "--allow-empty"],
    ):
        subprocess.run([*git, *arguments], check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


class Forge(LFSServer):
    """Serves each repository in `root`. With a `login`, as USER:TOKEN, they are all private."""

    def __init__(self, root, address, login):
        self.address_family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
        super().__init__(address, LFSStore.create(str(root / "lfs")))
        self.RequestHandlerClass = _Handler
        self.root, self.login = root, login
        self.requests = []
        """The path of each, and its `Authorization`."""
        self.on_download = lambda handler: False
        """It returns true if it has answered in the server's place."""

    def server_bind(self):
        TCPServer.server_bind(self)

    @property
    def url(self):
        return "http://{}:{}".format(*self.server_address)

    def keep_in_lfs(self, *files):
        for file in files:
            content = file.read_bytes()
            file.write_bytes(LFSPointer(self.lfs_store.write_object([content]), len(content)).to_bytes())


@contextmanager
def forge(root, address=("127.0.0.1", 0), login=None):
    root.mkdir(parents=True, exist_ok=True)
    with Forge(root, address, login) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(LFSRequestHandler):
    protocol_version = "HTTP/1.0"

    def do_GET(self):  # noqa: N802
        given, login = self.headers["Authorization"], self.server.login
        self.server.requests.append((self.path, given))
        self.path = self.path.rpartition(".git/info/lfs")[2]
        if login and given != f"Basic {base64.b64encode(login.encode()).decode()}":
            self._body()
            self.send_error(401)
        elif not self.path.startswith("/objects/"):
            self._git()
        elif self.command == "POST":
            super().do_POST()
        elif not self.server.on_download(self):
            super().do_GET()

    do_POST = do_GET  # noqa: N815

    def _git(self):
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        answer = subprocess.run(
            ["git", "http-backend"], input=self._body(), env=os.environ | variables, capture_output=True
        )
        self.wfile.write(b"HTTP/1.0 %s\r\n" % (b"404 No" if b"Status: 404" in answer.stdout else b"200 OK"))
        self.wfile.write(answer.stdout)

    def _body(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") and (size := int(self.rfile.readline(), 16)):
            content += self.rfile.read(size + 2)[:-2]
        return content
