"""`replay`: choose a bag's episodes, get their steps from the bag or from a simulator, and hand them on."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from ..bags.contents import Bag, Item
from ..bags.resimulate import resimulate
from ..errors import RunError, UsageError, explain
from ..records import Benchmark, Description, Episode, EpisodeKey, Observation, Simulator
from ..ros.nodes import reuse_frame_memory
from ..ros.transport import NETWORK_VARIABLE
from ..sim.benchmarks import is_built_in
from .benchmark import resolve_env
from .flags import Flags
from .replay_outputs import Output, make_outputs


class Simulators:
    """Builds what a description names, if that can be trusted. One is alive at a time."""

    def __init__(self, env_flags: dict[str, str]) -> None:
        self._given = resolve_env(env_flags).benchmark if env_flags else None
        self._benchmark: Benchmark | None = None
        self._simulator: Simulator | None = None

    def replay(self, description: Description, episode: Episode, images: bool) -> Iterator[Observation]:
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
        if self._simulator:
            self._simulator.close()

    def _open(self, description: Description) -> Simulator:
        from ..sim.simulator import open_simulator

        if not description.keyed:
            raise UsageError(
                f"This {description.benchmark} could not start an episode from its key, so it cannot run one again. "
                "A bag made with --bag=full can still be filmed, converted and played."
            )
        settings = description.settings.get("sim", {})
        if self._given is None and not is_built_in(settings):
            raise UsageError(
                f"{description.benchmark!r} is not a built-in benchmark, and a recording is not trusted to import code "
                "or contact a server. Pass the --env.* flags that it was made with."
            )
        benchmark = self._given or Benchmark(description.benchmark, settings)
        if self._simulator is None or benchmark != self._benchmark:
            self.close()
            self._benchmark, self._simulator = benchmark, open_simulator(benchmark)
        return self._simulator


def is_chosen(flags: Flags, key: EpisodeKey, success: bool) -> bool:
    def matches(word: str) -> bool:
        if word in ("failures", "successes"):
            return success == (word == "successes")
        if not (span := re.fullmatch(r"(\d+)(?:-(\d+))?", word)):
            raise UsageError(f"--episodes takes failures, successes, or indices such as 0,3,10-12. Got {word!r}.")
        return int(span[1]) <= key.episode_index <= int(span[2] or span[1])

    return (
        (not flags["task"] or bool({key.suite, f"{key.suite}/{key.task_id}"} & set(flags["task"])))
        and (not flags["episodes"] or any([matches(word) for word in flags["episodes"]]))  # noqa: C419  (checks each)
        and flags["latency_ms"] in (None, key.latency_ms)
    )


def run(flags: Flags) -> int:
    if len(flags.operands) > 1 or not (flags.operands or flags["dataset.root"]):
        raise UsageError("usage: lerobot-sim-ros replay BAG, or: lerobot-sim-ros replay --dataset.root=DIR")
    reuse_frame_memory()
    os.environ[NETWORK_VARIABLE] = str(flags["network"]).lower()
    with closing(Simulators(flags.group("env"))) as simulators:
        return _replay_bag(flags, simulators) if flags.operands else _check_dataset(flags, simulators)


def _check_dataset(flags: Flags, simulators: Simulators) -> int:
    from ..datasets.reading import RecordedDataset

    if flags["video"] or flags["play"]:
        raise UsageError("--video and --play need a bag. A dataset has its own MP4 files, in its videos folder.")
    dataset = RecordedDataset(Path(flags["dataset.root"]))
    if dataset.keyless:
        numbers = ", ".join(map(str, dataset.keyless[:20])) + ", …" * (len(dataset.keyless) > 20)
        print(
            f"note: not checked, since another program added or changed them and they have no key: {numbers}",
            file=sys.stderr,
        )
    recorded = dataset.episodes()
    return _check(simulators, (pair for pair in recorded if is_chosen(flags, pair[1].key, pair[1].success)), None)


def _check(simulators: Simulators, episodes: Iterator[tuple[Description, Episode]], total: int | None) -> int:
    count = steps = 0
    for description, episode in tqdm(episodes, total=total, unit="episode", disable=None, leave=False):
        steps += sum(1 for _ in simulators.replay(description, episode, images=False)) - 1
        count += 1
    if not count:
        raise UsageError("No episode matches --task and --episodes.")
    print(f"identical: {count} episodes, {steps} steps")
    return 0


def _replay_bag(flags: Flags, simulators: Simulators) -> int:
    from ..ros.convert import decode

    bag = Bag(Path(flags.operands[0]).expanduser(), decode)
    for note in bag.notes:
        print(f"note: {note}", file=sys.stderr)
    items = [item for item in bag.items if is_chosen(flags, item.key, item.success)]
    if not items:
        tasks = ", ".join(dict.fromkeys(f"{item.key.suite}/{item.key.task_id}" for item in bag.items))
        successes = sum(item.success for item in bag.items)
        message = f"No episode matches. The bag has {len(bag.items)} episodes, {successes} successful, of: {tasks}"
        if flags["episodes"] != ["failures"] or flags["task"]:
            raise UsageError(message)
        print(message)
    elif outputs := make_outputs(flags, bag, items):
        _feed(bag, items, simulators, outputs, one_at_a_time=flags["play"])
    else:
        _check(simulators, ((item.description, bag.episode(item)) for item in items), len(items))
    if bag.storage.damage:
        raise RunError(f"Only part of the bag could be read: {'; '.join(bag.storage.damage)}")
    return 0


def _feed(bag: Bag, items: list[Item], simulators: Simulators, outputs: Sequence[Output], one_at_a_time: bool) -> None:
    """Stored frames where the bag has all of an episode's; otherwise the episode runs again, and is checked."""
    items = [item for item in items if any(output.wants(item) for output in outputs)]
    stored = sorted((item for item in items if item.has_frames), key=lambda item: item.namespace)

    def steps() -> Iterator[tuple[Item, Observation]]:
        for _, group in groupby(stored, lambda item: item.namespace if one_at_a_time else ""):
            yield from bag.observations(group)
        for item in (item for item in items if not item.has_frames):
            yield from ((item, step) for step in simulators.replay(item.description, bag.episode(item), images=True))

    try:
        total = sum(item.steps + 1 for item in items)
        for item, observation in tqdm(steps(), total=total, unit="step", disable=None, leave=False):
            for output in outputs:
                if output.wants(item):
                    output.add(item, observation)
    except BaseException:
        for output in outputs:
            output.abandon()
        raise
    for output in outputs:
        output.finish()
    print(f"{len(stored)} episodes from stored frames; {len(items) - len(stored)} simulated again and identical")
