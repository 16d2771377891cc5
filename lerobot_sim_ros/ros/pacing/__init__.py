"""Keeps a sim in time with the node that commands it: by step, by timer tick or in real time."""
