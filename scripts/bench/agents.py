"""A server to measure, and clients that keep their connections open and take little of the processor."""

import asyncio
import resource
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode, urlsplit

USUAL_OPEN_FILES = 1024
PATIENCE_S = 10  # that of Pyroscope's agents

Push = tuple[dict[str, str], bytes]  # the service and labels, and the file


@dataclass
class Server:
    port: int
    pid: int

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def serving(program: Path, warehouse: Path) -> Iterator[Server]:
    """With default settings, and the soft limit on open files that most systems give."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with subprocess.Popen(
        [program, "serve", "--db", warehouse, "--port", "0", "--accept-pushes"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILES, hard)),
    ) as process:
        try:
            assert process.stdout
            port = urlsplit(process.stdout.readline().strip()).port
            assert port, "the server did not start"
            yield Server(port, process.pid)
        finally:
            process.terminate()


@dataclass
class Outcomes:
    waits: list[float] = field(default_factory=list)  # in seconds, of all requests
    failed: int = 0

    def __str__(self) -> str:
        return f"{self.failed} of {len(self.waits):,} failed, longest wait {max(self.waits):.2f} s"


class Agent:
    """One connection, which is opened again only after a failure."""

    def __init__(self, server: Server, outcomes: Outcomes) -> None:
        self.server, self.outcomes = server, outcomes
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def exchange(self, request: str, body: bytes) -> bool:
        reader, writer = self.streams = self.streams or await asyncio.open_connection("127.0.0.1", self.server.port)
        writer.write(f"{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.split(b"Content-Length:")[1].split()[0]))
        return head.split()[1] == b"200"

    async def ask(self, request: str, body: bytes = b"") -> None:
        start = time.perf_counter()
        try:
            is_answered = await asyncio.wait_for(self.exchange(request, body), PATIENCE_S)
        except (OSError, EOFError, asyncio.TimeoutError):
            is_answered = False
        self.outcomes.waits.append(time.perf_counter() - start)
        if not is_answered:
            self.outcomes.failed += 1
            self.close()

    async def push(self, pushes: Iterable[Push], pause_s: float = 0) -> None:
        for labels, content in pushes:
            others = [f"{key}={value}" for key, value in labels.items() if key != "service"]
            query = urlencode({"service": labels["service"], "label": others}, doseq=True)
            await self.ask(f"POST /ingest?{query}", content)
            await asyncio.sleep(pause_s)

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
        self.streams = None
