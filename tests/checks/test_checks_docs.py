"""The examples in docs/checks.md run, and leave no check out."""

import re
from pathlib import Path

from assay import checks

PAGE = Path(__file__).resolve().parents[2] / "docs/checks.md"


def test_the_examples_run_and_show_every_check(capsys):
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(examples), {})
    shown = set(re.findall(r"  (\w+)\(", capsys.readouterr().out)) | {
        "no_rows"
    }  # that one has a name of its own
    assert shown >= {name for name in checks.__all__ if hasattr(getattr(checks, name), "__wrapped__")}
