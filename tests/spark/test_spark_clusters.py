"""What a real cluster brings: Hadoop's file systems, workers who are another user, and --verify."""

import gzip
import json
import os
import pwd
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pytest
from engines import assert_same, layer_in, on_spark, parquet

from assay import AssayError
from assay.record import Record
from assay.spark import numbered_builds, permissions, source_files
from assay.spark.destination import OWN
from assay.spark.hadoop import HadoopPath
from assay.spark.numbered_builds import NumberedBuilds
from servers import free_port
from support import assay

pytestmark = pytest.mark.slow
HEADER = "id,item,price\n"


def url(path):
    return f"viewfs://test{path}"


def test_a_run_from_a_url_to_a_url_gives_duckdbs_rows(spark, planned_shop, tmp_path, monkeypatch):
    monkeypatch.setattr(source_files, "END", 1 << 15)
    source, to = tmp_path / "de [livery]", tmp_path / "t {o} 50%"
    source.mkdir()
    many = "".join(f"{n},tea,1\n" for n in range(10, 12_000))
    for name, content in {
        "orders a+b%20.csv": HEADER + many,  # longer than the ends that the driver reads
        "_orders.csv": HEADER + "1,tea,1\n",
        "orders2.csv.gz": gzip.compress(b"price,id,item,note\n2,2,cake,x\n"),
        "orders3.csv": HEADER + '3,"two\nlines",3\n',
        "orders3 (1).csv": HEADER + '3,"two\nlines",3\n',
    }.items():
        (source / name).write_bytes(content.encode() if isinstance(content, str) else content)
    place = ("--out", planned_shop.out, "--source", url(source), "--to", url(to))
    printed = on_spark(planned_shop.root, *place, "--verify")
    assert "✓ silver of the local slice is the same on both engines" in printed
    assert f"in {url(to)}/silver/build-000001" in printed
    assay("run", planned_shop.root, "--out", tmp_path / "out", "--source", source)
    assert_same(tmp_path / "out", to)
    (table,) = json.loads((to / "lineage.jsonl").read_text().splitlines()[-2])["outputs"]
    assert (table["namespace"], table["name"]) == ("viewfs://test", f"{to}/silver/orders")
    assert [path.name for path in (to / OWN).glob("[!.]*")] == ["README.txt"]

    (source / "orders a+b%20.csv").unlink()
    assert "down from 11,993" in on_spark(planned_shop.root, *place, expect=1)
    assert layer_in(to, "bronze").name == "build-000001"


def test_verify_stops_at_a_difference_and_publishes_nothing(spark, planned_shop, tmp_path):
    out = Path(shutil.copytree(planned_shop.out, tmp_path / "out"))
    with duckdb.connect(out / "bronze.duckdb") as con:  # as if DuckDB had read the file in another way
        con.execute("UPDATE orders SET price = '2.50' WHERE id = '1'")
    place = ("--out", out, "--source", out / "sample", "--to", tmp_path / "to")
    printed = on_spark(planned_shop.root, *place, "--verify", expect=1)
    assert "bronze.orders: 1 row only on DuckDB, and 1 only on Spark. They differ in price." in printed
    assert [path.name for path in (tmp_path / "to").iterdir()] == [OWN]


def test_a_file_system_that_spark_lacks_is_named(spark, planned_shop, tmp_path):
    place = ("--out", planned_shop.out, "--source", "unknown://test/in", "--to", tmp_path)
    assert "Spark needs that file system's connector" in on_spark(planned_shop.root, *place, expect=2)


@pytest.fixture
def builds(spark, tmp_path):
    """What a new run sees of one --to."""
    return lambda: NumberedBuilds(HadoopPath(url(tmp_path), spark), tmp_path / "summaries")


def publish(to, text):
    with to.held() as draft:
        for table in "ab":
            (draft / table / "part.parquet").write_bytes(text.encode())
        to.publish(Record("gold", "shop", text), {table: draft / table for table in "ab"}, draft)


@pytest.mark.parametrize("step", ["write_bytes", "rename", "remove"])
def test_a_run_that_dies_at_any_step_leaves_one_whole_build(builds, tmp_path, monkeypatch, step):
    class Killed(BaseException):
        pass

    def dying(path, *arguments):
        nonlocal left
        left -= "/gold/" in f"{path} {arguments}"
        if left < 0:
            raise Killed
        return original(path, *arguments)

    publish(builds(), "first"), publish(builds(), "second")
    original = getattr(HadoopPath, step)
    for survived in range(9):
        left = survived
        with monkeypatch.context() as patch:
            patch.setattr(HadoopPath, step, dying)
            patch.setattr(numbered_builds, "ABANDONED", 0)
            try:
                publish(builds(), "third")
                break
            except Killed:
                parts = [path.read_text() for path in layer_in(tmp_path, "gold").glob("*/part.parquet")]
                assert parts == [builds().record("gold").build_id] * 2
    assert 0 < survived < 8 and builds().record("gold").build_id == "third"
    assert len(list((tmp_path / "gold").iterdir())) == numbered_builds.KEPT


def test_one_run_writes_at_a_time_and_only_over_its_own_files(builds, tmp_path):
    with builds().held() as draft:
        with pytest.raises(AssayError, match="Another run is writing"):
            publish(builds(), "second")
        assert draft.exists()
    publish(builds(), "first")
    for name in ("gold/build-000001/a/mine.parquet", "gold/build-000009/mine.parquet", "gold/mine.parquet"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
        with pytest.raises(AssayError, match="mine.parquet was not written by assay spark"):
            builds().require_ours("shop")
        (tmp_path / name).unlink()


def test_workers_close_the_files_that_the_driver_does_not_own(spark, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    (file := tmp_path / "it's a.parquet").touch()
    file.chmod(0o666)
    monkeypatch.setattr(Path, "chmod", refuse)
    permissions.close(spark, tmp_path)
    assert file.stat().st_mode & 0o777 == 0o644


def wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail("the master did not start")


@pytest.mark.lengthy
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a worker as another user")
def test_a_standalone_cluster_whose_worker_is_another_user(planned_shop, monkeypatch):
    nobody, port = pwd.getpwnam("nobody"), free_port()
    pyspark, master = Path(find_spec("pyspark").origin).parent, f"spark://127.0.0.1:{port}"
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_CONF_DIR", str(Path(__file__).with_name("conf")))
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        home.chmod(0o755)
        for name in ("work", "source"):
            (home / name).mkdir()
        os.chown(home / "work", nobody.pw_uid, nobody.pw_gid)
        (home / "source/orders.csv").write_text(HEADER + "1,tea,1\n2,cake,2\n")

        def start(role, *arguments):
            command = [pyspark / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
            settings = {"PATH": os.environ["PATH"], "SPARK_HOME": str(pyspark), "SPARK_LOCAL_IP": "127.0.0.1"}
            settings["SPARK_DAEMON_JAVA_OPTS"] = "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false"
            command += ["--webui-port", "0", *arguments]
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            process = subprocess.Popen(command, env=settings, cwd=home / "work", **user)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        start("master.Master", "--port", str(port))
        wait_for(port)
        start("worker.Worker", "--cores", "1", "--memory", "2g", "--work-dir", home / "work", master)
        place = ("--out", planned_shop.out, "--source", home / "source", "--to", home / "to")
        assay("spark", planned_shop.root, *place, "--master", master, "--verify", umask=0o077, timeout=600)

        assert duckdb.sql(f"SELECT sum(price) FROM {parquet(home / 'to/silver/orders')}").fetchall() == [(3,)]
        assert {path.owner() for path in (home / "to").rglob("*.parquet")} == {"nobody"}
        assert not [path for path in (home / "to").rglob("*") if path.stat().st_mode & 0o022]
