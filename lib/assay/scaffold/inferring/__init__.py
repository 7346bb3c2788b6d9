"""What a table's rows say of its types, its key, its checks and its first summaries."""
