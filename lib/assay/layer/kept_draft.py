"""What a draft does that began as a copy of the published layer, with `keep=True`."""

from typing import Any

from assay.core.errors import AssayError
from assay.core.formatting import Table
from assay.core.sql_text import quote
from assay.layer.history import incremental, kept_columns
from assay.layer.publisher import PublishingDraft
from assay.record.catalog import sql_name
from assay.record.entries import Types
from assay.record.journal import note, say
from assay.record.parsing import parse


class KeptDraft(PublishingDraft):
    """`Layer` builds on it."""

    def merge_or_rebuild(self, **settings: Any) -> None:
        """Drop the kept tables if the model, the kind of source or a setting has changed since."""
        if not self.keep:
            raise AssayError(
                f'Only a kept layer can be merged into: open_layer("{self.name}", out, keep=True).'
            )
        with self._own_work():
            was, self._merge_settings = self._basis(self.record) or self._basis(self.previous), settings
            now, reasons = self._basis_now(was)
            tables = {
                t: kind for t, kind in self.stats.tables(self.name).items() if t not in self.start.handed_on
            }
            if tables and was and not reasons:
                say(f"Merging into the published {self.name}.")
            elif tables:
                say(f"Rebuilding {self.name}: {'; '.join(reasons) or 'it was not built for merging'}.")
                self._start_without(tables)
            else:
                say(f"Building {self.name} from nothing.")
            self.record.basis |= {self._basis_prefix + name: value for name, value in now.items()}
            # The same cells are about to run again, so the earlier runs' statements would only pile up.
            carried, self.start.carried = {*map(id, self.start.carried)}, []
            self.record.statements[:] = [each for each in self.record.statements if id(each) not in carried]

    def _start_without(self, tables: dict[str, str]) -> None:
        """As if the draft had never had them: Restart and Run All would drop them here too."""
        if self.is_published:
            self._reopen()
        for table, kind in tables.items():
            effect = self.session.effect(sql := f"DROP {kind} {quote(self.name, table)}")
            self.con.execute(sql)
            self.session.apply(sql, effect)
            self._initial |= effect.writes
            self.record.rebuilt[effect.target] = self.previous.build_id if self.previous else ""

    def changes(self, **keys: str) -> Table:
        """The rows inserted, updated and deleted in each table, which is given with its key."""
        if not self.is_published:
            with self._own_work():
                for table, key in keys.items():
                    self.record.changes[table] = incremental.changes(self.con, self.name, table, key)
        found = {
            table: {action: f"{n:,}" for action, n in counts.items()}
            for table, counts in self.record.changes.items()
            if table in keys
        }
        for table, counts in found.items():
            line = ", ".join(f"{count} {action}" for action, count in counts.items())
            note(f"{self.name}.{table}: {line}")
        return Table(
            ["table", "inserted", "updated", "deleted"],
            [[t, *counts.values()] for t, counts in found.items()],
        )

    def _run_given(self, sql: str, parameters: Any, *, quiet: bool) -> None:
        given = self._fit_kept_table(sql, parameters) if self.keep else {}
        super()._run_given(sql, parameters, quiet=quiet)
        if given:
            self.record.statements[-1]["given"] = given

    def _fit_kept_table(self, sql: str, parameters: Any) -> Types:
        """For the statement that makes one, return the types that are its query's and not the user's."""
        parsed = parse(sql)
        may_be_there = parsed.kind == "create table" and parsed.if_absent
        if not (parsed.by_position or may_be_there):
            return {}
        target = self.session.state.effect(sql).target
        if parsed.by_position:
            kept_columns.require_same_order(self.con, target, parsed.by_position, parameters)
        if not (may_be_there and target.startswith(f"{self.name}.")):
            return {}
        earlier = [*(self.previous.statements if self.previous else ()), *self.record.statements]
        given, wider = kept_columns.fitting_types(self.con, target, parsed, parameters, earlier)
        for name, type_ in wider.items():
            with kept_columns.explained(target, name, type_):
                self._run(
                    f"ALTER TABLE {sql_name(self.con, target)} ALTER {quote(name)} TYPE {type_}",
                    generated=True,
                )
            say(f"{target}.{name} becomes {type_}, to hold what its query now gives.")
        return given
