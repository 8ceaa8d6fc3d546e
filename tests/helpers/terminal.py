"""Runs the program with a pseudo-terminal for its output."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import unicodedata

from support import PROGRAM


def on_terminal(warehouse, *arguments, columns=100, status=0, env=None):
    """What standard output and standard error showed, with plain line ends."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, columns, 0, 0))
    environment = {**warehouse.env, "TERM": "xterm", "NO_COLOR": "", **(env or {})}
    command = [PROGRAM, *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=warehouse.folder, env=environment
    ) as process:
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # Linux's way to say that the other end has closed
            pass
    os.close(ours)
    assert process.returncode == status, shown
    return shown.decode().replace("\r\n", "\n")


def width_of(line):
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)
