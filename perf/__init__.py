"""Measures the package's speed. `make perf` runs the measurements, and docs/performance.md has the results."""
