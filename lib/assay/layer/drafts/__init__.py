"""A layer's files on disk: its draft, its kept builds, and the room for them."""
