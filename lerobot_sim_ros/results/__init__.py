"""Turns finished episodes into scores, result files, the HTML report and comparisons."""
