"""Does the work of the `eval` and `merge` commands."""
