"""Makes the man pages and shell completions."""
