"""Each file here is a suite, found by its name. It defines `run(runner) -> list[Table]`."""
