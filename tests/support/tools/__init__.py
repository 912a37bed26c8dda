"""Outside programs and servers that tests control."""
