"""Runs `replay`: selects stored episodes, gets their steps from the bag or a simulator, and feeds the outputs."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from ..core.benchmark import Benchmark
from ..core.conditions import NOMINAL, canonical_condition
from ..core.episode.description import Description
from ..core.episode.records import Episode, EpisodeKey, Observation
from ..core.errors import RunError, UsageError, explain
from ..core.inference import SYNC
from ..core.run.agent_spec import label_of
from ..core.system.console import say
from ..results.records import ReplayResult
from ..sim.benchmarks import is_built_in
from ..sim.playback import Simulator
from ..sim.resimulate import resimulate
from ..storage.bags.contents import Bag, BagEpisode
from .replay_outputs import Output

LISTED_KEYLESS = 20


@dataclass(frozen=True)
class Selection:
    """Holds the filters that select which episodes to replay. An empty filter matches every episode."""

    tasks: Sequence[str] = ()  # Each is SUITE or SUITE/ID.
    episodes: Sequence[str] = ()  # Each is "failures", "successes", an index or FIRST-LAST.
    latency_ms: float | None = None
    agent: str = ""  # The agent's name in the results.
    condition: str = ""
    inference: str = ""

    def __post_init__(self) -> None:
        if wrong := [word for word in self.episodes if not re.fullmatch(r"failures|successes|\d+(-\d+)?", word)]:
            raise UsageError(f"--episodes takes failures, successes, or indices such as 0,3,10-12. Got {wrong[0]!r}.")

    def includes(self, key: EpisodeKey, success: bool, description: Description) -> bool:
        """Return whether an episode passes all the filters, given its key and whether it succeeded."""

        def matches(word: str) -> bool:
            if word in ("failures", "successes"):
                return success == (word == "successes")
            first, _, last = word.partition("-")
            return int(first) <= key.episode_index <= int(last or first)

        return (
            (not self.tasks or key.suite in self.tasks or f"{key.suite}/{key.task_id}" in self.tasks)
            and (not self.episodes or any(map(matches, self.episodes)))
            and self.latency_ms in (None, key.latency_ms)
            and self.agent in ("", _agent_of(key, description))
            and (not self.condition or canonical_condition(self.condition) == key.condition)
            and self.inference in ("", key.inference or SYNC)
        )


def _agent_of(key: EpisodeKey, description: Description) -> str:
    return key.agent or label_of(description.agents.get("", {}))


class Simulators:
    """Opens the simulator that a stored episode needs, and keeps at most one simulator open.

    For a built-in benchmark, the settings stored with the episode are used. Any other benchmark needs the user's
    `--env.*` flags, because its stored settings could import code or contact a server.
    """

    def __init__(self, given: Benchmark | None) -> None:
        """Take the benchmark that the user's `--env.*` flags select.

        If `given` is None, each episode is replayed with the settings that are stored with it.
        """
        self._given = given
        self._benchmark: Benchmark | None = None
        self._simulator: Simulator | None = None

    def replay(self, description: Description, episode: Episode, images: bool) -> Iterator[Observation]:
        """Simulate a stored episode again, and yield each step after checking it against the stored data."""
        simulator = self._open(description)
        if episode.key.task not in simulator.description.tasks:
            raise UsageError(f"{episode.key} is not among the tasks that the --env.* flags select.")
        try:
            yield from resimulate(simulator, description, episode, images)
        except RunError:
            raise
        except Exception as error:
            raise RunError(f"The simulator failed in {episode.key}: {explain(error)}") from error

    def close(self) -> None:
        """Close the open simulator, if there is one."""
        if self._simulator:
            self._simulator.close()

    def _open(self, description: Description) -> Simulator:
        from ..sim.opening import open_simulator

        if not description.keyed:
            raise UsageError(
                f"Episodes of this {description.benchmark} cannot be simulated again, because each may depend on "
                "earlier ones. A bag made with --bag=full still works with --video, --dataset.repo_id and --play."
            )
        stored = description.simulator
        if self._given is None and not is_built_in(stored.sim):
            raise UsageError(
                f"{description.benchmark!r} is not a built-in benchmark, and a recording is not trusted to import code "
                "or contact a server. Pass the --env.* flags of the run that made the recording."
            )
        benchmark = (self._given or Benchmark(description.benchmark, stored.sim)).matching(stored)
        if self._simulator is None or benchmark != self._benchmark:
            self.close()
            self._benchmark, self._simulator = benchmark, open_simulator(benchmark)
        return self._simulator


def check_dataset(root: Path, selection: Selection, simulators: Simulators) -> ReplayResult:
    """Simulate a recorded dataset's episodes again, and raise a RunError at the first step that differs."""
    from ..storage.datasets.reading import RecordedDataset

    dataset = RecordedDataset(root)
    if dataset.keyless:
        numbers = ", ".join(map(str, dataset.keyless[:LISTED_KEYLESS]))
        more = ", …" if len(dataset.keyless) > LISTED_KEYLESS else ""
        say(f"note: These episodes are not checked, because another program added or changed them: {numbers}{more}")
    chosen = (
        (sim, episode) for sim, episode in dataset.episodes() if selection.includes(episode.key, episode.success, sim)
    )
    return _check(simulators, chosen, None)


def replay_bag(
    path: Path,
    selection: Selection,
    simulators: Simulators,
    make_outputs: Callable[[Bag, list[BagEpisode]], Sequence[Output]],
) -> ReplayResult:
    """Send a bag's selected episodes to the outputs, such as videos or a dataset.

    If there are no outputs, only check the episodes against the simulator.
    """
    bag = Bag(path)
    for note in bag.notes:
        say(f"note: {note}")
    chosen = [stored for stored in bag.episodes if selection.includes(stored.key, stored.success, stored.description)]
    if not chosen:
        # Asking for failures is not an error if all the selected episodes succeeded.
        any_outcome = replace(selection, episodes=())
        has_episodes = any(any_outcome.includes(x.key, x.success, x.description) for x in bag.episodes)
        if list(selection.episodes) != ["failures"] or not has_episodes:
            raise UsageError(_no_match(bag))
        print(_no_match(bag))
        result = ReplayResult(n_episodes=0, n_steps=0, n_checked=0)
    elif outputs := make_outputs(bag, chosen):
        result = _send(bag, chosen, simulators, outputs)
    else:
        result = _check(simulators, ((stored.description, bag.load(stored)) for stored in chosen), len(chosen))
    if bag.reader.damage:
        raise RunError(f"Only part of the bag could be read: {'; '.join(bag.reader.damage)}")
    return result


def _no_match(bag: Bag) -> str:
    tasks = ", ".join(dict.fromkeys(f"{stored.key.suite}/{stored.key.task_id}" for stored in bag.episodes))
    successes = sum(stored.success for stored in bag.episodes)
    lines = [f"No episode matches. The bag has {len(bag.episodes)} episodes, {successes} successful, of: {tasks}"]
    axes = {
        "agents": [_agent_of(stored.key, stored.description) for stored in bag.episodes],
        "conditions": [stored.key.condition or NOMINAL for stored in bag.episodes],
        "inferences": [stored.key.inference or SYNC for stored in bag.episodes],
        "latencies": [f"{stored.key.latency_ms:g} ms" for stored in bag.episodes],
    }
    return "\n".join([*lines, *(f"Its {axis}: {', '.join(dict.fromkeys(names))}" for axis, names in axes.items())])


def _check(simulators: Simulators, episodes: Iterable[tuple[Description, Episode]], total: int | None) -> ReplayResult:
    count = steps = 0
    for description, episode in tqdm(episodes, total=total, unit="episode", disable=None, leave=False):
        steps += sum(1 for _ in simulators.replay(description, episode, images=False)) - 1
        count += 1
    if not count:
        raise UsageError("No episode matches the selection.")
    print(f"identical: {count} episodes, {steps} steps")
    return ReplayResult(count, steps, n_checked=count)


def _send(bag: Bag, chosen: list[BagEpisode], simulators: Simulators, outputs: Sequence[Output]) -> ReplayResult:
    """Send every step of the chosen episodes to the outputs.

    An episode's frames come from the bag if it has all of them. Otherwise the episode is simulated again and checked.
    """
    wanted = [stored for stored in chosen if any(output.wants(stored) for output in outputs)]
    with_frames = sorted((stored for stored in wanted if stored.has_frames), key=lambda stored: stored.namespace)
    without_frames = [stored for stored in wanted if not stored.has_frames]
    may_interleave = all(output.takes_interleaved_steps for output in outputs)

    def steps() -> Iterator[tuple[BagEpisode, Observation]]:
        for _, group in groupby(with_frames, lambda stored: "" if may_interleave else stored.namespace):
            yield from bag.observations(group)
        for stored in without_frames:
            yield from ((stored, step) for step in simulators.replay(stored.description, bag.load(stored), images=True))

    n_steps = sum(stored.steps for stored in wanted)
    try:
        for stored, observation in tqdm(steps(), total=n_steps + len(wanted), unit="step", disable=None, leave=False):
            for output in outputs:
                if output.wants(stored):
                    output.add(stored, observation)
    except BaseException:
        for output in outputs:
            output.abandon()
        raise
    result = ReplayResult(len(wanted), n_steps, n_checked=len(without_frames))
    for output in outputs:
        result = output.finish(result)
    print(f"{len(with_frames)} episodes from stored frames; {len(without_frames)} simulated again and identical")
    return result
