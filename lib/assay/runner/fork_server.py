"""A process that imports a kernel's libraries once, and forks itself for each kernel.

It never runs a cell, so a kernel holds nothing of an earlier one. multiprocessing's fork server will not do:
its children skip `atexit`, outlive a killed runner, and start their own pools in another way than usual.

The runner and the server share a socket for each kernel, its line. The runner sends signal numbers down it,
and the server closes it when the kernel has ended. A runner that dies hangs up, which kills its kernels.
"""

import atexit
import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import NamedTuple

IS_AVAILABLE = sys.platform == "linux"  # Windows cannot fork, and macOS's own libraries do not survive it
# No file in the runner's current folder may stand in for a library.
_PROGRAM = f"import sys; sys.path = [*filter(None, sys.path)]; from {__name__} import main; main()"

_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None


class Request(NamedTuple):
    arguments: list[str]
    folder: str
    environment: dict[str, str]


def start() -> None:
    """Start this process's server, unless it is running. It imports while the caller goes on."""
    global _server
    if IS_AVAILABLE and not (_server and _server[0].poll() is None):
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-c", _PROGRAM]
        # Or numpy's idle threads would spin for a tenth of a second, on the runner's core.
        environment = {"OPENBLAS_THREAD_TIMEOUT": "20", **os.environ}
        with theirs:
            process = subprocess.Popen(
                command, stdin=theirs.fileno(), env=environment, start_new_session=True
            )
        _server = process, ours
        atexit.register(_stop, process)


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.kill()  # it may still be importing, for a run that had nothing to do
    server.wait()


def fork(request: Request) -> socket.socket:
    """Ask for a kernel, and return its line without waiting."""
    start()
    assert _server
    ours, theirs = socket.socketpair()
    with theirs, tempfile.TemporaryFile("w+") as file:  # a socket may not hold it all until it is read
        json.dump(request, file)
        file.seek(0)
        socket.send_fds(_server[1], [b"k"], [theirs.fileno(), file.fileno()])
    return ours


def main() -> None:
    gc.disable()
    from assay.runner import forked_kernel

    forked_kernel.preload()
    gc.freeze()  # a kernel that looked through these for garbage would have to copy their memory
    if request := _serve(socket.socket(fileno=os.dup(0))):
        forked_kernel.run(*request)


def _serve(runner: socket.socket) -> Request | None:
    """Returns in each new kernel with its request, and in the server once the runner is gone."""
    lines: dict[int, socket.socket] = {}
    woken, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        ready = select.select([runner, woken, *lines.values()], [], [])[0]
        if woken in ready:
            woken.recv(1024)
        for pid, line in [*lines.items()]:
            if line in ready:
                _signal(pid, (line.recv(1) or [signal.SIGKILL])[0])
            if os.waitpid(pid, os.WNOHANG)[0]:
                lines.pop(pid).close()
        if runner in ready:
            if not (files := socket.recv_fds(runner, 1, 2)[1]):
                for pid in lines:
                    _signal(pid, signal.SIGKILL)
                return None
            line = socket.socket(fileno=files[0])
            with os.fdopen(files[1]) as file:
                request = Request(*json.load(file))
            if pid := os.fork():
                lines[pid] = line
                continue
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in (runner, woken, alarm, line, *lines.values()):
                inherited.close()
            os.setsid()
            return request


def _signal(kernel: int, number: int) -> None:
    """To the kernel, and to the programs that it has started."""
    try:
        os.killpg(kernel, number)
    except ProcessLookupError:  # it is too new to lead a group
        with suppress(ProcessLookupError):
            os.kill(kernel, number)
