"""What laptops do to a run. After each, the layers are whole, the cause is named, and the next run passes."""

import os
import random
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from assay import AssayError
from assay.layer.drafts.disk_space import require_room
from support import CHECK, Shop, command, edit_notebook, last_run, query, wait_for_end

OLD, NEW = [(1, "tea", 2.0)], [(1, "tea", 2.0), (2, "cake", 3.0)]
# Silver waits here while the file `hold` exists, so that a test can choose its moment.
GATE = """
import os, pathlib, time
pathlib.Path("p").write_text(str(os.getpid())); os.replace("p", "pid")
while os.path.exists("hold"): time.sleep(0.002)
if os.path.exists("fault"): exec(pathlib.Path("fault").read_text())
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("faults"))
    edit_notebook(shop.notebooks / "20_silver.ipynb", CHECK, CHECK + GATE)
    shop.run("--source", shop.deliver("1,tea,2"))
    shutil.copy(shop.out / "silver.duckdb", shop.root / "old.duckdb")
    shop.deliver("1,tea,2", "2,cake,3")
    shop.run()
    return shop


@pytest.fixture
def shop(built):
    """Bronze has the new rows and silver the old, so a run has just silver to do."""
    shutil.copy(built.root / "old.duckdb", built.out / "silver.duckdb")
    yield built
    for name in ("hold", "fault", "pid"):
        (built.notebooks / name).unlink(missing_ok=True)
    built.run()
    assert built.orders() == NEW
    assert not list(built.out.glob(".drafts/*/"))


def held_run(shop):
    """The runner and its kernel, just before silver is published."""
    (shop.notebooks / "pid").unlink(missing_ok=True)
    (shop.notebooks / "hold").touch()
    runner = subprocess.Popen(
        command("run", shop.root, "--out", shop.out),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    while not (shop.notebooks / "pid").exists():
        assert runner.poll() is None
        time.sleep(0.02)
    return runner, psutil.Process(int((shop.notebooks / "pid").read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["runner", "kernel"])
def test_kill_at_random_moments_of_publishing(shop, victim):
    moments = random.Random(victim)
    for _ in range(3):
        shutil.copy(shop.root / "old.duckdb", shop.out / "silver.duckdb")
        runner, kernel = held_run(shop)
        (shop.notebooks / "hold").unlink()
        time.sleep(moments.uniform(0, 0.3))
        subprocess.run(["kill", "-9", str({"runner": runner, "kernel": kernel}[victim].pid)])
        runner.communicate(timeout=120)
        wait_for_end(kernel)
        assert shop.orders() in (OLD, NEW)
        ((rows,),) = query(
            shop.out, "SELECT value ->> 'orders' FROM silver._assay.record WHERE field = 'rows'"
        )
        assert int(rows) == len(shop.orders())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "sent", "cause"),
    [
        ("runner", signal.SIGINT, "Interrupted."),
        ("runner", signal.SIGTERM, "Interrupted."),
        ("kernel", signal.SIGKILL, "The kernel died, perhaps killed for want of memory."),
    ],
)
def test_a_stopped_run_says_why_and_leaves_nothing_behind(shop, victim, sent, cause):
    runner, kernel = held_run(shop)
    assert "Another run is writing" in shop.run(expect=2)
    assert last_run(shop.out)["failure"]["message"] == "The run was killed, or is still going."

    os.kill({"runner": runner, "kernel": kernel}[victim].pid, sent)

    said = runner.communicate(timeout=120)[1]
    assert (runner.returncode, cause in said, "Traceback" in said) == (2, True, False), said
    assert (last_run(shop.out)["status"], shop.orders()) == ("failed", OLD)
    assert not kernel.is_running() and not list(shop.out.glob(".drafts/*/"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("bytearray(2**60)", "The kernel ran out of memory"),
        (
            "silver.execute(\"SET memory_limit = '40MB'; SELECT len(list(range)) FROM range(100000000)\")",
            "DuckDB ran out of memory. Try a higher --memory-limit",
        ),
    ],
)
def test_running_out_of_memory(shop, fault, cause):
    (shop.notebooks / "fault").write_text(fault)
    assert cause in shop.run(expect=2)
    assert shop.orders() == OLD


@pytest.mark.slow
def test_a_long_temporary_folder_and_a_reader_that_has_left_stop_nothing(shop, tmp_path):
    (temporary := tmp_path / ("t" * 110)).mkdir()
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        done = subprocess.run(
            command("run", shop.root, "--out", shop.out),
            stdout=pipe,
            stderr=pipe,
            env=os.environ | {"TMPDIR": str(temporary)},
        )
    assert (done.returncode, last_run(shop.out)["status"], shop.orders()) == (0, "passed", NEW)


@pytest.mark.slow
def test_a_full_disk(tmp_path):
    shop = Shop(tmp_path)
    shop.out.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "small", shop.out]).returncode:
        pytest.skip("mounting a small disk takes root")
    try:
        shop.run("--source", shop.deliver("1,tea,2"))
        model, huge = (
            "AS FROM clean_orders",
            "AS SELECT *, md5(random()::TEXT) FROM clean_orders, range(3000000)",
        )
        edit_notebook(shop.notebooks / "20_silver.ipynb", model, huge)
        assert "The disk is full" in shop.run(expect=2)
        assert (shop.orders(), list(shop.out.glob(".drafts/*/"))) == (OLD, [])
        edit_notebook(shop.notebooks / "20_silver.ipynb", huge, model)
        shop.run()
    finally:
        subprocess.run(["umount", shop.out], check=True)


def test_a_build_that_cannot_fit_is_refused_before_it_starts(tmp_path):
    free = shutil.disk_usage(tmp_path).free
    require_room(tmp_path, [{"name": "a.tsv.gz", "size": free // 10}])
    with pytest.raises(AssayError, match="The disk cannot hold this build: it needs at least"):
        require_room(tmp_path, [{"name": "a.tsv.gz", "size": free // 2}])
