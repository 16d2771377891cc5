"""The state machine that runs one episode at a time, independent of the transport."""
