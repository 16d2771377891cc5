"""Policies that run in a server of their own: openpi's, vla-eval's and lerobot's."""
