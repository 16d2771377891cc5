"""Finds surplus commands from a node whose commands do not say which step or tick they answer."""

from collections.abc import Hashable


class CommandCount:
    """Expects one command from each source in each turn. A turn is a step or a tick.

    Such commands are paired with turns only by their order, so one surplus command shifts all later ones. Times are
    wall-clock nanoseconds, as DDS reports them. A time of 0 is unknown.
    """

    def __init__(self) -> None:
        self.answered: set[Hashable] = set()  # The sources that have sent a command since the last turn was closed.
        self._opened_ns: int | None = None
        self.expects_silence = False  # The last episode ran to its end, so no answer to it can still be on its way.
        self.has_late_command = False  # A command came although silence was expected.

    def open_turn(self, now_ns: int) -> None:
        """Start counting the commands for a step or tick. Call this just before its observation is published."""
        self._opened_ns = now_ns

    def close_turn(self) -> None:
        """Stop counting for the current step or tick. Every command is surplus until the next one is opened."""
        self._opened_ns = None
        self.answered.clear()

    def is_surplus(self, source: Hashable, received_ns: int) -> bool:
        """Return whether a command cannot answer the current step or tick, because it is a second one or too early."""
        return self._opened_ns is None or source in self.answered or 0 < received_ns < self._opened_ns

    def on_command_between_episodes(self) -> None:
        """Note a command that arrived while no episode was running, so that the next episode can report it."""
        self.has_late_command |= self.expects_silence
