"""Bringing files from a server: by HTTP, page by page, or from S3."""
