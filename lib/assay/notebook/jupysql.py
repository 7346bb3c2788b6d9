"""jupysql, without the libraries that it would load for nothing."""

from typing import Protocol, runtime_checkable

from assay.notebook.imports import Deferred, hidden

# jupysql imports these and matplotlib, which most cells never use. pyspark may even fail to load.
with hidden("pyspark"), hidden("pandas"), hidden("ipywidgets"), hidden("sql.plot", Deferred("sql.plot")):
    import sql.inspect as inspect
    import sql.magic as magic
    from sql.connection import ConnectionManager
    from sql.run.resultset import ResultSet
    from sql.run.run import run_statements, select_df_type

__all__ = ["ConnectionManager", "ResultSet", "inspect", "magic", "run_statements", "select_df_type"]


@runtime_checkable
class Frame(Protocol):
    """What `%sql --persist` takes, told without importing pandas."""

    def to_sql(self) -> None: ...


magic.DataFrame = magic.Series = Frame
magic.interact = lambda *given, **named: Deferred("ipywidgets").interact(*given, **named)
