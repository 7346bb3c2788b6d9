"""An output folder's kept builds: listing them, restoring one, and comparing two."""
