"""Measures sonde beside its peers on stock programs. docs/benchmarks.md has the method."""
