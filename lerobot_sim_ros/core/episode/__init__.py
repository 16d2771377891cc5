"""The records of an episode, their conversion to messages, and the meaning of their values."""
