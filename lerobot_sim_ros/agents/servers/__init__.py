"""Implements clients for policies that run in a separate server: openpi's, vla-eval's or lerobot's."""
