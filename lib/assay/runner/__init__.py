"""Running a workbook's notebooks without JupyterLab."""

import sys

# jsonschema would spend two seconds on this optional grammar for IRIs, which no notebook's schema uses.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
