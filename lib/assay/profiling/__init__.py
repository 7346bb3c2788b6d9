"""What is in a table."""

from assay.profiling.sampling import sample
from assay.profiling.ydata import ydata_reports

__all__ = ["sample", "ydata_reports"]
