"""A record as it may be stored: without the secrets that its statements were given."""

from typing import Any

from assay.core import secrets
from assay.record.layer_record import Record

_QUOTING = ("statements", "trials", "checks", "macros", "loads", "comments", "unfinished")


def without_secrets(record: Record) -> dict[str, Any]:
    """Its fields. The process learns the secrets that are typed into its SQL."""
    typed = [s["sql"] for s in record.statements if not s["target"] and s["kind"] != "comment"]
    for sql in [*typed, *(trial["setting"] for trial in record.trials if "setting" in trial)]:
        secrets.known.update(secrets.in_code(sql))
    return vars(record) | secrets.hidden({name: getattr(record, name) for name in _QUOTING})
