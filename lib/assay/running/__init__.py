"""Running a workbook's notebooks without JupyterLab."""
