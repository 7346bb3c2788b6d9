"""What is in a table."""

from assay.profiling.sampling import sample
from assay.profiling.tables import profile, profile_table
from assay.profiling.ydata import ydata_reports

__all__ = ["profile", "profile_table", "sample", "ydata_reports"]
