"""Runs `profdb serve` on a free port of the loopback address, and talks to it."""

import http.client
import json
import resource
import signal
import subprocess
from contextlib import closing
from urllib.parse import urlencode, urlsplit

from support import PROGRAM


class Server:
    def __init__(self, warehouse, *arguments, env=None, open_files=None):
        """`open_files` is the soft and the hard limit."""
        self.log = warehouse.folder / "serve.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "serve", "--port", "0", *map(str, arguments)],
                cwd=warehouse.folder,
                env={**warehouse.env, **(env or {})},
                stdout=subprocess.PIPE,
                stderr=log,
                preexec_fn=open_files and (lambda: resource.setrlimit(resource.RLIMIT_NOFILE, open_files)),
            )
        self.url = self.process.stdout.readline().decode().strip()
        assert self.url.startswith("http://127.0.0.1:"), self.log.read_text()
        self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.terminate()
        status = self.process.wait(60)
        self.process.stdout.close()
        assert status in (0, -signal.SIGKILL), self.log.read_text()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def request(self, method, path, parameters=(), body=None, headers=None, status=200):
        """Checks the status, unless that is None. A parameter may have a list of values."""
        with closing(self.connect()) as connection:
            query = urlencode(parameters, doseq=True)
            connection.request(method, f"{path}?{query}" if query else path, body, headers or {})
            reply = connection.getresponse()
            reply.body = reply.read()
        assert status in (None, reply.status), reply.body
        is_json = reply.body and reply.headers["Content-Type"] == "application/json"
        reply.json = json.loads(reply.body) if is_json else None
        return reply

    def get(self, path, parameters=(), **options):
        return self.request("GET", path, parameters, **options)

    def push(self, body, parameters=(), **options):
        return self.request("POST", "/ingest", parameters, body, **options).json

    def push_form(self, parts, parameters=(), **options):
        """Each part is a name and its bytes."""
        heading = '--edge\r\nContent-Disposition: form-data; name="{0}"; filename="{0}"\r\n\r\n'
        body = b"".join(heading.format(name).encode() + content + b"\r\n" for name, content in parts.items())
        headers = {"Content-Type": "multipart/form-data; boundary=edge"}
        return self.push(body + b"--edge--\r\n", parameters, headers=headers, **options)
