"""Speed measurements. `make perf` runs them; docs/performance.md has the method and the figures."""
