"""The work of `eval` and `merge`."""
