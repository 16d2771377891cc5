"""Starts, monitors and diagnoses the node that a user wrote."""
