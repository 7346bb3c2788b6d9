"""Listing and opening files, whatever their format: archives, encodings and limits."""
