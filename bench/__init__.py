"""Measures sonde beside its peers on stock programs. docs/reference/benchmarks.md has the method."""
