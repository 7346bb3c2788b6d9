"""The guide's commands, run as they stand."""

import os
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from support import ROOT, query


@pytest.mark.slow
def test_the_guide_prints_what_it_says_and_ends_with_the_right_orders(tmp_path):
    guide = (ROOT / "docs" / "every-day.md").read_text(encoding="utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, block in re.findall(r"^```(sh|text)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
        if language == "text":
            assert [line for line in block.splitlines() if line not in printed] == [], printed
            continue
        done = subprocess.run(
            ["sh", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        printed = done.stdout + done.stderr
        assert done.returncode == 0, printed
        for notebook in tmp_path.glob("shop/notebooks/[45]0_*"):  # they would take most of the time
            notebook.unlink()

    orders = query(tmp_path / "shop" / "build" / "shop", "SELECT id, amount FROM silver.orders ORDER BY id")
    assert orders == [(1, Decimal("12.5")), (2, 22), (6, Decimal("12.5")), (7, 9)]
    assert not list((tmp_path / "inbox").iterdir())
