"""Provides paired significance tests, confidence intervals and the rule for stopping an evaluation early."""
