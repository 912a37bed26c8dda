"""Readers of each export format, and of the docs. Most call the format's real consumer."""
