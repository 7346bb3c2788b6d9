"""A PostgreSQL server, an S3 server and a web server, each on loopback for as long as a test needs it."""

import os
import pwd
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

PASSWORD = "hunter2/&@x"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def postgresql():
    """The port of a new cluster, whose superuser is ann."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    programs, port = Path(found[0]).parent, free_port()
    with TemporaryDirectory() as home:
        run = partial(subprocess.run, check=True, cwd=home, stdout=subprocess.DEVNULL)
        if os.geteuid() == 0:  # as whom it refuses to run
            nobody = pwd.getpwnam("nobody")
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            run = partial(run, user=nobody.pw_uid, group=nobody.pw_gid)
        Path(home, "password").write_text(PASSWORD)
        cluster = ["-D", "data", "-U", "ann", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8"]
        run([programs / "initdb", *cluster, "--no-locale", "--no-sync"])
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run([programs / "pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start"])
        try:
            yield port
        finally:
            run([programs / "pg_ctl", "-D", "data", "-m", "immediate", "stop"])


@contextmanager
def s3():
    """A client of moto's server. Meanwhile the environment points every S3 client at that server alone."""
    import boto3
    from moto.server import ThreadedMotoServer

    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-hunter2",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
        server.start()
        try:
            yield boto3.client("s3", endpoint_url=endpoint)
        finally:
            server.stop()


@contextmanager
def web(folder):
    """Serves a folder. `requests` has each one's path and Authorization, and the status of the answer."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, status, *_):
            server.requests.append((self.path, self.headers["Authorization"], int(status)))

        def log_message(self, *_):
            pass

    with (
        pytest.MonkeyPatch.context() as patch,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server,
    ):
        patch.setenv("no_proxy", "127.0.0.1")
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def everything_in(*folders):
    """The names and bytes of all their files, to search for a secret."""
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return b"".join(bytes(path) + path.read_bytes() for path in files)
