"""Excel and OpenDocument files."""
