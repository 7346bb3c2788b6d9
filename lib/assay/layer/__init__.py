"""A layer under construction: its draft, its cleansing, and the gate that it must pass."""
