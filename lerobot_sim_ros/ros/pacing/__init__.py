"""The ways in which a sim keeps time with the node that commands it: by step, by tick or in real time."""
