"""Programs to measure, and what is known about each in advance."""
