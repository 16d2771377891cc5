"""Applies conditions, such as a moved camera or added noise, to a simulator. docs/experiments.md lists them."""
