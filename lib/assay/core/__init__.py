"""What every other package needs: errors, SQL text, the connection, files and the workbook's folders."""
