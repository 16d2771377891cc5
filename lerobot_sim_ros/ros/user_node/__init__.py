"""Start, watch and diagnose the node that a user wrote."""
