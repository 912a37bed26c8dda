"""Measures sonde beside its peers. docs/reference/benchmarks.md has the method."""
