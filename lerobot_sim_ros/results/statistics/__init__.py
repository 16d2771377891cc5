"""Paired tests, intervals and the rule for stopping early."""
