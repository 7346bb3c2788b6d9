"""Writing a workbook for the user to own."""
