"""Detects when the user's node sends too many commands, which shifts commands onto the wrong sim steps."""

from collections.abc import Hashable


class CommandCount:
    """Checks that each source sends one command in each turn: a sim step, or a period of the user's timer.

    The commands do not say which turn they answer, so they are matched to turns by their order. One command too many
    therefore shifts all later ones. Times are wall-clock nanoseconds, as DDS reports them, and 0 means unknown.
    """

    def __init__(self) -> None:
        self.answered: set[Hashable] = set()  # The sources that have sent a command since the last turn was closed.
        self._opened_ns: int | None = None
        self.expects_silence = False  # The last episode ran to its end, so no answer to it can still be on its way.
        self.has_late_command = False  # A command came between episodes, although none was expected.

    def open_turn(self, now_ns: int) -> None:
        """Start counting the commands for a step or timer period. Call this just before publishing its observation."""
        self._opened_ns = now_ns

    def close_turn(self) -> None:
        """Stop counting for the current step or timer period. Until `open_turn`, any command is one too many."""
        self._opened_ns = None
        self.answered.clear()

    def is_surplus(self, source: Hashable, received_ns: int) -> bool:
        """Return whether a command is one too many for the current step or timer period.

        That is so if its source has already sent one, or if it arrived before the observation was published.
        """
        return self._opened_ns is None or source in self.answered or 0 < received_ns < self._opened_ns

    def on_command_between_episodes(self) -> None:
        """Note a command that arrived while no episode was running, so that the next episode can report it."""
        self.has_late_command |= self.expects_silence
