"""A process that imports the kernels' libraries once, and forks itself for each kernel.

It never runs a cell, so a kernel holds nothing of an earlier one. multiprocessing's fork server will not do:
its children skip `atexit`, outlive a killed runner, and start their own pools in another way than usual.

The runner shares a socket with each kernel, its line. The kernel sends its process id down it, and the line
closes when the kernel has ended. A runner that dies hangs up on the server, which kills its kernels.
"""

import atexit
import gc
import json
import os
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
        atexit.register(_stop, process, ours)


def _stop(server: subprocess.Popen[bytes], line: socket.socket) -> None:
    line.close()
    with suppress(subprocess.TimeoutExpired):
        server.wait(0.02)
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
    from assay.runner.kernels import forked_kernel

    forked_kernel.preload()
    runner, kernels = socket.socket(fileno=os.dup(0)), list[int]()
    while files := socket.recv_fds(runner, 1, 2)[1]:
        with socket.socket(fileno=files[0]) as line:
            with os.fdopen(files[1]) as file:
                request = Request(*json.load(file))
            forked_kernel.preload_for(request.folder, request.environment)
            gc.freeze()  # a kernel that looked through these for garbage would have to copy their memory
            if not (pid := os.fork()):
                runner.close()
                _take_over(line.detach())
                return forked_kernel.run(*request)
        kernels = [pid, *(kernel for kernel in kernels if not os.waitpid(kernel, os.WNOHANG)[0])]
    for kernel in kernels:
        with suppress(ProcessLookupError):
            os.killpg(kernel, signal.SIGKILL)
        os.waitpid(kernel, os.WNOHANG)
    os._exit(0)


def _take_over(line: int) -> None:
    """In a new kernel. It leads a group, so that a signal also reaches the programs that it starts."""
    os.setsid()
    os.set_inheritable(line, False)
    held = [line]  # a cell's fork may outlive the kernel
    os.register_at_fork(after_in_child=lambda: os.close(held.pop()) if held else None)
    os.write(line, str(os.getpid()).encode())
