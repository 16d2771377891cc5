"""Replays an episode's recorded actions in a simulator, and compares every step with the recording."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.differences import differences
from ..core.episode.description import Description
from ..core.episode.records import Episode, Observation, Outcome
from ..core.errors import RunError
from ..core.system.privacy import without_paths
from .playback import Simulator, play_actions


def resimulate(simulator: Simulator, recorded: Description, episode: Episode, images: bool) -> Iterator[Observation]:
    """Replay a recorded episode, and yield each observation. Raise a RunError at the first step that differs."""

    def divergence(step: int, what: str, cause: str) -> RunError:
        now = simulator.description
        sides = "the recording", "this replay"
        packages = sorted(recorded.versions.keys() & now.versions.keys() - {"lerobot_sim_ros"})
        versions = [{name: side.versions[name] for name in packages} for side in (recorded, now)]
        options = [without_paths(side.simulator.sim.get("kwargs")) for side in (recorded, now)]
        changed = differences(versions[0], versions[1], sides) + differences(options[0], options[1], sides, "setting")
        return RunError(f"{episode.key} differs at step {step}: {what}.\nLikely cause: {'; '.join(changed) or cause}.")

    width, steps = simulator.description.width, episode.steps
    consistent = episode.actions.size == steps * width and episode.successes.size == steps
    if not consistent or episode.digests.size < max(steps, 1) or not np.isfinite(episode.actions).all():
        raise RunError(f"The recording of {episode.key} is damaged: expected {steps} finite actions of width {width}.")
    time_steps = play_actions(simulator, episode.key, episode.actions, range(steps + 1) if images else ())
    time_step = next(time_steps)
    if time_step.digest() != episode.digests[0]:
        raise divergence(0, "the start state is not the recorded one", "the reset depends on more than the seed")
    yield Observation(episode.episode_id, episode.key, 0, time_step, action_due=True)
    for step, action in enumerate(episode.actions.reshape(steps, width)):
        time_step, is_last = next(time_steps), step + 1 == steps
        should_end = is_last and episode.outcome in (Outcome.TERMINATED, Outcome.TRUNCATED)
        what = ""
        if step + 1 < episode.digests.size and time_step.digest() != episode.digests[step + 1]:
            what = "the state after the action is not the recorded one"
        elif not np.array_equal(np.float32(time_step.reward), episode.rewards[step], equal_nan=True):
            what = f"the reward is {time_step.reward:.9g}, but the recording has {episode.rewards[step]:.9g}"
        elif time_step.is_success != episode.successes[step]:
            what = f"is_success is {time_step.is_success}, but the recording has {episode.successes[step]}"
        elif (time_step.done and not is_last) or (
            time_step.terminated != should_end and episode.outcome is Outcome.TERMINATED
        ):
            what = "the replay ends here" if time_step.done else "the recording ends here, but the replay does not"
        elif is_last and episode.outcome is Outcome.UNSTABLE and not time_step.blow_up:
            what = "the physics blew up here in the recording, but not in the replay"
        if what:
            raise divergence(step, what, "the action was changed, or this machine's physics rounds differently")
        if is_last and episode.outcome in (Outcome.CAPPED, Outcome.UNSTABLE):
            time_step = replace(time_step, truncated=True)
        yield Observation(episode.episode_id, episode.key, step + 1, time_step, action, action_due=not is_last)
