"""Rows that outlast a build: those of files that are gone, kept tables and snapshots."""
