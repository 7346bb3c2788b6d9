"""A few whole rows for each reason that the quarantine has none for."""

from collections.abc import Callable

from assay.core.sql_text import literal
from assay.record.entries import Account, Answer, CleansingPlan

ROWS = 3


def of(
    ask: Callable[[str], Answer], plan: CleansingPlan, account: Account
) -> list[tuple[str, str | None, str, str]]:
    """Action, column, reason, and the row as it arrived."""
    wanted: dict[tuple[str, str | None, str], str] = {
        ("filtered", None, reason): f"reason = {literal(reason)}" for reason in account["filtered"]
    }
    for name in account["unknown"]:
        wanted["counted", name, "marked as unknown"] = (
            f"reason IS NULL AND unknown_{plan['names'].index(name)}"
        )
    return [
        (*reason, original)
        for reason, condition in wanted.items()
        for (original,) in ask(
            f"SELECT to_json(original) FROM ({plan['reasons']}) WHERE {condition} LIMIT {ROWS}"
        )
    ]
