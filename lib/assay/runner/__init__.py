"""Running a workbook's notebooks without JupyterLab."""

import sys

# jsonschema would load these for IRIs and durations, which no notebook's schema has. One takes two seconds.
for _name in ("rfc3987_syntax", "isoduration"):
    sys.modules.setdefault(_name, None)  # type: ignore[arg-type]
