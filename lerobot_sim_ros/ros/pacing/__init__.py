"""Synchronizes a sim with the node that sends it commands.

The sim waits for a command at each step, waits for one in each period of the node's timer, or runs in real time.
"""
