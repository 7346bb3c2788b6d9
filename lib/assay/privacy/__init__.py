"""Keeping private values out of all that is shared.

| module | job |
|---|---|
| `columns` | which columns are private, along lineage |
| `tracing` | lineage that knows of variables, and of values from Python |
| `carried_rows` | what a record remembers, for rows that outlast their marks |
| `reasons` | what the reasons in the quarantine are made of |
| `names` | private values in statements, and in the names of tables and columns |
| `aliases` | what is shown for such a name |
| `queries` | which columns of a query's result are |
| `values` | finding private values in any text |
| `mask` | `Mask`, through which checks, records, profiles and text pass |
| `evidence` | a check's failing rows and groups |
| `exposure`, `templates` | what a notebook's cell may show; the SQL that its Jinja may give |
| `objects` | which variables share an object, and which hold code |
| `figures` | a chart's labels |
| `notebooks` | an executed notebook through a `Mask` |
"""

from assay.privacy.mask import Mask
from assay.privacy.values import MASKED

__all__ = ["MASKED", "Mask"]
