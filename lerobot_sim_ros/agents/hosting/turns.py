"""Collects the observations of a batch of sims until the agent can answer all of them in one call."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.episode.records import Chunk, Observation, Outcome, no_floats
from ...core.errors import Refused, explain
from ..base import BatchAgent


@dataclass(frozen=True)
class Turn:
    """Holds the observations for one call of the agent, with None for each sim that has no running episode."""

    observations: list[Observation | None]
    is_first: bool


class BatchCollector:
    """Collects the observations of a batch of sims, and calls the agent once for each step.

    If a sim sends the same observation again, it gets the same answer without a new call of the agent. Call
    `on_observation`, `on_batch` and `take` from one thread. `answer` may run on a different thread.
    """

    def __init__(self, rows: int, agent_id: str) -> None:
        self._agent_id = agent_id
        self._members = [""] * rows  # The id of each sim's running episode, or "" if it has none.
        self._started: set[str] = set()  # The ids of the episodes for which the agent was last reset.
        # This holds each sim's newest observation that needs an action or is the last of its episode.
        self._latest: list[Observation | None] = [None] * rows
        self._taken: list[Observation | None] = [None] * rows
        self._answers: list[Chunk | None] = [None] * rows

    def on_batch(self, episode_ids: Sequence[str]) -> None:
        """Set the ids of the episodes whose observations must be collected, one id for each sim in the batch.

        This call is not needed at a batch size of 1.
        """
        self._members = list(episode_ids)

    def on_observation(self, row: int, observation: Observation) -> Chunk | None:
        """Store an observation from the sim at position `row` in the batch, and return any immediate reply.

        The observation either needs an action or is the last of its episode. If it was already answered, the reply is
        the same action chunk again. If the agent missed the start of the episode, the reply is a chunk that holds an
        error. Otherwise, return None.
        """
        address, latest, answer = _address(observation), self._latest[row], self._answers[row]
        if answer and (answer.episode_id, answer.step) == address:
            return answer
        if latest and latest.episode_id == observation.episode_id and latest.step >= observation.step:
            return None
        if observation.action_due and observation.step and observation.episode_id not in self._started:
            error = f"the policy node joined the episode at step {observation.step}, without its history"
            return Chunk(self._agent_id, *address, no_floats(), error=error)
        self._latest[row] = observation
        if len(self._members) == 1:
            self._members = [observation.episode_id]
        return None

    def latest(self, row: int) -> Observation | None:
        """Return the newest observation that `on_observation` has stored for the sim at this position in the batch."""
        return self._latest[row]

    def take(self) -> Turn | None:
        """Return the observations for the agent's next call, or None until every running episode has sent a new one."""
        asking: list[Observation | None] = []
        for member, latest, taken in zip(self._members, self._latest, self._taken, strict=True):
            has_arrived = latest is not None and latest.episode_id == member
            if not member or (latest and has_arrived and not latest.action_due):
                asking.append(None)
            elif has_arrived and latest is not taken:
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
        """Call the agent on the observations in `turn`, and return each sim's answer by its position in the batch.

        An answer is normally a chunk of actions. If the agent raised an error, the chunk holds that error instead. If a
        teleoperator asks to end the episode, the answer is the outcome that the person chose.
        """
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
