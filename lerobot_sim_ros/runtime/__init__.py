"""From a `RunSpec` to a plan of nodes, and running a plan here or on Ray."""
