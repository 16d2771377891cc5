"""What a condition does to a simulator. docs/experiments.md states the size of each level."""
