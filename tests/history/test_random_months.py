"""Random months of invented deliveries, edits, restores and kills.

After each step, silver is as a build from nothing of the ledger's files, or the run was refused.
"""

import hashlib
import os
import random
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from inbox import Inbox

from assay import AssayError, CheckFailed
from assay.builds.restoring import restore
from assay.core.workbook import Workbook
from assay.layer.drafts import keeping_builds
from assay.record import published_records
from assay.record.kept_builds import kept_builds
from assay.sources import forgetting, ledger

KILLED_RUN = """import os, pathlib, pkgutil, sys
from inbox import Inbox
root, place, history = sys.argv[1:]
owner, _, name = place.rpartition(".")
owner = pkgutil.resolve_name(owner)
work = getattr(owner, name)
setattr(owner, name, lambda *given: (work(*given), os.kill(os.getpid(), 9)))
Inbox(pathlib.Path(root)).bronze(history=history == "True")"""
KILLED_AFTER = [
    "assay.layer.bronze_load.take_in",
    "assay.layer.publisher.save_record",
    "assay.layer.drafts.draft.Draft.publish",
]
STEPS = ["new", "new", "correct", "repeat", "archive", "archive", "forget", "edit", "restore", "kill"]


class Month:
    def __init__(self, root, seed, history):
        self.root, self.inbox, self.history = root, Inbox(root), history
        self.chance, self.factor, self.days = random.Random(seed), 1, 0
        self.texts = {}  # all that was ever delivered, by checksum
        self.owed = {}  # each day's file whose rows must be there, with its text
        self.owed_by_build, self.from_nothing = {}, {}

    def write(self, name, text):
        (self.inbox.folder / name).write_text(text)
        self.texts[hashlib.sha256(text.encode()).hexdigest()] = text

    def deliver(self, day):
        """Its own order, and one of a few that other days have too."""
        own, shared = (self.chance.randrange(10**6) for _ in range(2))
        self.write(f"day_{day}.csv", f"id,amount\n{100 + day},{own}\n{self.chance.randrange(2)},{shared}\n")

    def lying(self):
        return sorted(path.name for path in self.inbox.folder.iterdir())

    def bronze(self):
        return published_records(self.inbox.out, ("bronze",))["bronze"]

    def new(self):
        self.days += self.chance.choice([1, 4])  # so that the numbers soon have two digits
        self.deliver(self.days)

    def correct(self):
        self.deliver(int(self.chance.choice(sorted(self.owed) or ["day_1.csv"])[4:-4]))

    def repeat(self):
        for name in self.chance.sample(sorted(self.owed), min(1, len(self.owed))):
            self.write(name.replace(".csv", " (1).csv"), self.owed[name])

    def archive(self):
        for name in self.lying():
            if self.chance.random() < 0.6:
                self.inbox.archive(name)

    def forget(self):
        if len(self.owed) > 1:
            for entry in forgetting.request(
                self.inbox.out, self.bronze(), [self.chance.choice(sorted(self.owed))]
            ):
                self.owed.pop(entry["name"], None)
                (self.inbox.folder / entry["name"]).unlink(missing_ok=True)

    def edit(self):
        self.factor += 1

    def restore(self):
        build = self.chance.choice(kept_builds(self.inbox.out))
        restore(Workbook.here(), self.inbox.out, str(build.number))
        self.owed, self.factor = self.owed_by_build[self.bronze().build_id]
        self.owed = dict(self.owed)
        self.assert_as_from_nothing()

    def kill(self):
        self.new()
        arguments = [self.root, self.chance.choice(KILLED_AFTER), str(self.history)]
        before, paths = self.bronze().build_id, [Path(__file__).parent, Path(__file__).parents[1]]
        done = subprocess.run(
            [sys.executable, "-c", KILLED_RUN, *arguments],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
            capture_output=True,
            text=True,
        )
        is_refused = "CheckFailed" in done.stderr or "AssayError" in done.stderr
        assert done.returncode == -signal.SIGKILL or is_refused, done.stderr
        assert self.bronze().build_id == before or arguments[1].endswith("publish")

    def run(self, accept_changes=False):
        """Whether it passed."""
        out, lying = self.inbox.out, self.lying()
        before = {path: path.read_bytes() for path in out.glob("*.duckdb")}
        try:
            self.inbox.bronze(history=self.history, accept_changes=accept_changes)
        except (AssayError, CheckFailed):
            assert {path: path.read_bytes() for path in out.glob("*.duckdb")} == before
            return False
        self.inbox.silver(factor=self.factor, accept_changes=accept_changes)
        keeping_builds.keep_if_good(out, Workbook.here())
        if accept_changes and not self.history:
            self.owed = {}
        self.owed |= {name: (self.inbox.folder / name).read_text() for name in lying if "(" not in name}
        self.owed_by_build[self.bronze().build_id] = dict(self.owed), self.factor
        self.assert_as_from_nothing()
        if not self.history:  # a file may go if its copy stays
            self.owed = {name: text for name, text in self.owed.items() if name in lying}
        return True

    def assert_as_from_nothing(self):
        entries = [entry for entry in self.bronze().ledger if entry["status"] in ledger.WITH_ROWS]
        held = {entry["name"]: self.texts[entry["checksums"][0]] for entry in entries}
        assert len(set(held.values())) == len(held), "a copy was read"
        assert set(self.owed.values()) <= set(held.values()), "rows were lost unasked"
        assert {name for name in held if "(" not in name} <= set(self.owed), "forgotten rows are back"
        if (state := (*sorted(held.items()), self.factor)) not in self.from_nothing:
            fresh = Inbox(self.root / f"from nothing {len(self.from_nothing)}")
            for name, text in held.items():
                (fresh.folder / name).write_text(text)
            fresh.bronze()
            fresh.silver(factor=self.factor)
            self.from_nothing[state] = fresh.rows(), fresh.rows("silver.orders")
        assert (self.inbox.rows(), self.inbox.rows("silver.orders")) == self.from_nothing[state]


def play(root, seed, history, rounds):
    month, outcomes = Month(root, seed, history), Counter()
    month.new()
    month.new()
    assert month.run()
    for step in month.chance.sample(STEPS * rounds, len(STEPS) * rounds):
        print(step, month.lying())
        getattr(month, step)()
        is_passed = month.run()
        outcomes[is_passed] += 1
        if not is_passed:  # only a restore can refuse a table with history, and the user then gets past it
            assert not history or step == "restore"
            month.new()
            assert month.run(accept_changes=True)
    assert outcomes[True] > outcomes[False]


@pytest.mark.slow
def test_some_days_with_history(inbox, tmp_path):
    play(tmp_path, 15, history=True, rounds=1)


@pytest.mark.slow
@pytest.mark.lengthy
@pytest.mark.parametrize("history", [True, False])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_month(inbox, tmp_path, seed, history):
    play(tmp_path, seed, history, rounds=3)
