"""Delimited text as people save it: its header, its rows, and the lines that are neither."""
