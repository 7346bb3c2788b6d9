"""What each notebook of a run is given, and its kernel, which starts while earlier ones still run."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.core import secrets
from assay.core.options import Options
from assay.layer.drafts.draft import Draft
from assay.runner.parameters import declared
from assay.runner.steps import Steps, is_always_run
from assay.sources.settings import Settings

if TYPE_CHECKING:
    from assay.runner.kernels.kernel import Kernel

MOST_AHEAD = 3  # one notebook can be over before the next has its imports


class Starter:
    def __init__(self, steps: Steps, settings: Settings, options: Options) -> None:
        self.steps, self.settings, self.options = steps, settings, options
        self.scratch = Draft(steps.out, "run")
        self._thread = ThreadPoolExecutor(1)
        self._started: dict[Path, Future[tuple[Kernel, str]]] = {}

    def close(self) -> None:
        self._thread.shutdown()
        with ExitStack() as stack:
            stack.callback(self.scratch.discard)
            for started in (each for each in self._started.values() if not each.exception()):
                stack.callback(started.result()[0].stop)

    def parameters(self, path: Path, source: str) -> dict[str, Any]:
        given = {"out": str(self.steps.out), "source": source, **self.settings.parameters}
        names = declared(path)
        return {name: value for name, value in given.items() if name in names}

    def key(self, path: Path) -> str:
        """With the workbook's folder in the place of `out`, so that the steps hold after `--from`."""
        parameters = secrets.shown_parameters(self.parameters(path, self.settings.location))
        return self.steps.key(path, parameters | {"out": str(self.steps.workbook.folder)})

    def journal(self, path: Path) -> Path:
        return self.scratch.folder / f"{path.stem}.jsonl"

    def take(self, path: Path) -> tuple["Kernel", str]:
        """The notebook's kernel, and its key from before it was read: an edit since shows as a change."""
        self._submit(path)
        return self._started[path].result()

    def start_ahead(self, following: Sequence[Path], done: int) -> None:
        """One more for each notebook that is `done`, since at first imports have all the cores busy."""
        for path in following[: min(done + 1, MOST_AHEAD)]:
            self._submit(path)

    def _submit(self, path: Path) -> None:
        if path not in self._started:
            self._started[path] = self._thread.submit(self._start, path)

    def _start(self, path: Path) -> tuple["Kernel", str]:
        from assay.runner.kernels.kernel import Kernel  # a run with nothing to do need not wait for papermill

        key, defaults = self.key(path), declared(path)
        own = {name: value for name, value in self.settings.parameters.items() if name in defaults}
        options = replace(
            self.options,
            earlier_pages=str(self.scratch.folder),
            installed=self.steps.installed,
            reuse=self.options.reuse and not is_always_run(path),
            notebook=path.stem,
            parameters=own,
            defaults={name: defaults[name] for name in own},
            secrets=sorted(secrets.known),
            journal=str(self.journal(path)),
        )
        folders = {"ASSAY_OUT": str(self.steps.out), "TMPDIR": str(self.scratch.folder)}
        return Kernel(path, options.environment() | folders), key
