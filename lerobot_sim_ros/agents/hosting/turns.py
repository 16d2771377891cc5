"""Gathers the observations of a batch's sims until the agent can answer all of them, with no transport."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.episode.records import Chunk, Observation, Outcome, no_floats
from ...core.errors import Refused, explain
from ..base import BatchAgent


@dataclass(frozen=True)
class Turn:
    """One call of the agent. None stands for a row without a running episode."""

    observations: list[Observation | None]
    is_first: bool


class TurnTaker:
    """Never asks twice for a step: a repeat gets the answer that was given before.

    `hear`, `on_batch` and `take` belong to one thread. `answer` may run on another.
    """

    def __init__(self, rows: int, agent_id: str) -> None:
        self._agent_id = agent_id
        self._members = [""] * rows  # the ids of the batch's running episodes
        self._started: set[str] = set()  # those that the agent was last reset for
        self._latest: list[Observation | None] = [None] * rows  # the newest one that is due, or is an episode's last
        self._taken: list[Observation | None] = [None] * rows
        self._answers: list[Chunk | None] = [None] * rows

    def on_batch(self, episode_ids: Sequence[str]) -> None:
        """Take the list of who is to be waited for. A batch of one needs none."""
        self._members = list(episode_ids)

    def on_observation(self, row: int, observation: Observation) -> Chunk | None:
        """Take an observation that is due or done. Returns the answer if there is one already."""
        address, latest, answer = _address(observation), self._latest[row], self._answers[row]
        if answer and (answer.episode_id, answer.step) == address:
            return answer
        if latest and latest.episode_id == observation.episode_id and latest.step >= observation.step:
            return None
        if observation.action_due and observation.step and observation.episode_id not in self._started:
            error = f"it started at step {observation.step}, without its history"
            return Chunk(self._agent_id, *address, no_floats(), error=error)
        self._latest[row] = observation
        if len(self._members) == 1:
            self._members = [observation.episode_id]
        return None

    def latest(self, row: int) -> Observation | None:
        """The last one that `hear` took for new."""
        return self._latest[row]

    def take(self) -> Turn | None:
        """The next turn, once every running episode has asked."""
        asking: list[Observation | None] = []
        for member, latest, taken in zip(self._members, self._latest, self._taken, strict=True):
            is_heard = latest is not None and latest.episode_id == member
            if not member or (latest and is_heard and not latest.action_due):
                asking.append(None)
            elif is_heard and latest is not taken:
                asking.append(latest)
            else:
                return None
        episode_ids = {observation.episode_id for observation in asking if observation}
        if not episode_ids:
            return None
        turn = Turn(asking, is_first=not episode_ids <= self._started)
        self._taken = asking
        if turn.is_first:
            self._started = episode_ids
        return turn

    def answer(self, turn: Turn, agent: BatchAgent) -> dict[int, Chunk | Outcome]:
        """By row: the chunk, with the agent's error if it raised one, or how a person wants the episode ended."""
        asking = {row: observation for row, observation in enumerate(turn.observations) if observation}
        answers: dict[int, Chunk | Outcome] = {}
        try:
            if turn.is_first:
                agent.reset([observation.key if observation else None for observation in turn.observations])
            decisions = agent.act(turn.observations)
            for row, observation in asking.items():
                decision = decisions[row]
                answers[row] = decision.ends_as or Chunk(
                    self._agent_id,
                    *_address(observation),
                    decision.actions.ravel(),
                    decision.actions.shape[-1],
                    decision.new_inference,
                    agent.needs_images,
                )
        except Refused:
            raise
        except Exception as error:
            for row, observation in asking.items():
                answers[row] = Chunk(self._agent_id, *_address(observation), no_floats(), error=explain(error))
        for row, answer in answers.items():
            if isinstance(answer, Chunk):
                self._answers[row] = answer
        return answers


def _address(observation: Observation) -> tuple[str, int]:
    return observation.episode_id, observation.step
