"""From episodes to scores: aggregation, the result files, the report and comparison."""
