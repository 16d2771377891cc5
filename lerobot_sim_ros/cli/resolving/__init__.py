"""Complete a request into a `RunSpec`, by looking up the benchmark, the agents and earlier runs."""
