"""Which tables a source holds, and how each file is laid out."""
