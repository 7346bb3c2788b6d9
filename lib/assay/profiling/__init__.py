"""What is in a table."""

from assay.profiling.sampling import sample
from assay.profiling.suggesting import suggest, suggestions
from assay.profiling.suggestion import Suggestion
from assay.profiling.tables import profile, profile_table
from assay.profiling.ydata import ydata_reports

__all__ = ["Suggestion", "profile", "profile_table", "sample", "suggest", "suggestions", "ydata_reports"]
