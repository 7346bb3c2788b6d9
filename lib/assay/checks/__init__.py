"""The catalogue of checks, under dbt's and dbt-utils' names, and what it takes to write another."""

from assay.checks.columns import each, expr
from assay.checks.comparisons import (
    cardinality_equality,
    changed_at_most,
    equal_rowcount,
    equality,
    fewer_rows_than,
)
from assay.checks.custom import define, no_rows
from assay.checks.keys import (
    acyclic,
    relationships,
    relationships_where,
    unique,
    unique_combination_of_columns,
)
from assay.checks.model import Check, GroupRule, QueryRule, RowRule
from assay.checks.series import (
    increasing,
    mutually_exclusive_ranges,
    no_missing_periods,
    recency,
    sequential_values,
)
from assay.checks.shape import (
    aggregate_between,
    at_least_one,
    has_columns,
    not_constant,
    not_null_proportion,
    row_count,
)
from assay.checks.subject import Subject
from assay.checks.usual import as_usual
from assay.checks.values import (
    accepted_range,
    accepted_values,
    expression_is_true,
    matches,
    not_accepted_values,
    not_empty_list,
    not_empty_string,
    not_null,
)

__all__ = [
    "Check",
    "GroupRule",
    "QueryRule",
    "RowRule",
    "Subject",
    "accepted_range",
    "accepted_values",
    "acyclic",
    "aggregate_between",
    "as_usual",
    "at_least_one",
    "cardinality_equality",
    "changed_at_most",
    "define",
    "each",
    "equal_rowcount",
    "equality",
    "expr",
    "expression_is_true",
    "fewer_rows_than",
    "has_columns",
    "increasing",
    "matches",
    "mutually_exclusive_ranges",
    "no_missing_periods",
    "no_rows",
    "not_accepted_values",
    "not_constant",
    "not_empty_list",
    "not_empty_string",
    "not_null",
    "not_null_proportion",
    "recency",
    "relationships",
    "relationships_where",
    "row_count",
    "sequential_values",
    "unique",
    "unique_combination_of_columns",
]
