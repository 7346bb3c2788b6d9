"""Starting and stopping a kernel's process, without jupyter_client's pauses."""

import os
import select
import signal
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

import zmq
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning import LocalProvisioner
from nbclient.exceptions import DeadKernelError

from assay.runner.kernels import fork_server

POLL = 0.002  # seconds
_LONGEST_HOME = 70  # bytes; a socket's whole path may have 103 on macOS, and 107 on Linux


def home_for_sockets() -> Path:
    """The system's temporary folder, unless its path is too long."""
    home = Path(tempfile.gettempdir())
    return Path("/tmp") if os.name == "posix" and len(bytes(home)) > _LONGEST_HOME else home


class ForkedProcess:
    """As much of `Popen` as jupyter_client uses."""

    stdin = stdout = stderr = None

    def __init__(self, line: socket.socket) -> None:
        self.line, self.pid, self.has_ended = line, 0, False
        self._poller = select.poll()  # `select` refuses a file whose number is past 1,023
        self._poller.register(line, select.POLLIN)

    def _listen(self, timeout: int | None) -> None:
        if not self.has_ended and self._poller.poll(timeout):
            said = self.line.recv(16)
            self.pid, self.has_ended = int(said or 0), not said

    def poll(self) -> int | None:
        self._listen(0)
        return 0 if self.has_ended else None

    def wait(self) -> int:
        while not self.has_ended:
            self._listen(None)
        self.line.close()
        return 0

    def send_signal(self, number: int) -> None:
        self._listen(0 if self.pid else None)
        if not self.has_ended:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


class Forking(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **options: Any) -> KernelConnectionInfo:
        request = fork_server.Request(cmd[cmd.index("-f") :], options["cwd"], options["env"])
        self.process = ForkedProcess(fork_server.fork(request))  # type: ignore[assignment]
        return self.connection_info


class Client(AsyncKernelClient):
    def start_channels(self, *_: bool, **__: bool) -> None:
        self.context.setsockopt(zmq.RECONNECT_IVL, int(POLL * 1000))
        super().start_channels(stdin=False, hb=False, control=False)

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """Once any message has come on the channel for outputs, none will be lost."""
        while await self.is_alive():
            self.kernel_info()
            with suppress(Empty):
                await self.get_iopub_msg(timeout=0.1)
                return
        raise DeadKernelError("Kernel died")


class Manager(AsyncKernelManager):
    """Ignores the user's kernels, and opens no port where sockets can be files in `folder`."""

    def __init__(self, folder: str) -> None:
        super().__init__(
            kernel_name=NATIVE_KERNEL_NAME,
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=f"{folder}/kernel.json",
            client_factory=Client,
            **({"transport": "ipc", "ip": f"{folder}/k"} if hasattr(socket, "AF_UNIX") else {}),
        )
        if fork_server.IS_AVAILABLE:
            self.provisioner = Forking(kernel_spec=self.kernel_spec, parent=self)

    async def stop(self, *, now: bool) -> None:
        if self.has_kernel and self.provisioner and not self.context.closed:  # or nbclient has cleaned up
            await (self.provisioner.kill() if now else self.request_shutdown())
            await self.finish_shutdown(pollinterval=POLL)
            await self.cleanup_resources()
