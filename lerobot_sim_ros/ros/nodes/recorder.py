"""Implements the recorder node, which writes the episodes of the sim in its namespace to a LeRobot dataset."""

import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from ... import msg
from ...core.differences import differences
from ...core.episode import messages
from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Settled
from ...core.errors import UsageError
from ...core.run.spec import SIM_TIMEOUT_S, DatasetSpec
from ...storage.datasets.folder import DatasetFolder
from ...storage.datasets.layout import refuse_overwriting, schema
from ...storage.datasets.stream_writer import StreamWriter
from ..clients.progress import ProgressReporter
from ..clients.sim_client import await_description
from ..node import DESCRIPTION, EPISODE, OBSERVATION, RosNode
from ..parameters import missing_parameter


@dataclass(frozen=True)
class Config:
    """Holds the recorder node's ROS parameters."""

    dataset: DatasetSpec
    run_id: str = ""  # Set if a director node owns the dataset. The next three fields are for a standalone recorder.
    num_episodes: int = 0  # Stop when the dataset has this many episodes. 0 means to record until Ctrl-C.
    resume: bool = False
    command: str = "Start the recorder again with resume:=true, and stop it with Ctrl-C."
    sim_timeout_s: float = SIM_TIMEOUT_S
    siblings: tuple[str, ...] = ()  # With a director node, the namespaces of further sims to record.


class SimRecorder:
    """Writes the episodes of one sim to a LeRobot dataset, and counts the episodes that it has saved."""

    def __init__(self, node: RosNode, config: Config, reporter: ProgressReporter, description: Description) -> None:
        self._config, self._reporter, self.saved = config, reporter, 0
        self._schema = schema(description, config.dataset)
        self._writer = StreamWriter(config.dataset, description, bool(config.run_id), self._on_settled)
        node.subscribe(DESCRIPTION, self._on_description)
        node.subscribe(OBSERVATION, self._on_observation)
        # A standalone recorder must not receive the latched episodes, which ended before it started.
        ends = EPISODE if config.run_id else replace(EPISODE, qos=64)
        node.subscribe(ends, lambda message: self._writer.end(messages.episode_record(message)))
        reporter.start()

    def close(self) -> None:
        """Report any episodes that arrived incomplete, and stop the recorder's heartbeat."""
        with closing(self._reporter):
            self._writer.close()

    def _on_settled(self, episode_id: str, key: EpisodeKey, how: Settled) -> None:
        if how is Settled.SAVED:
            self.saved += 1
        self._reporter.settled(episode_id, how)
        verdict = "arrived incomplete, and is not saved" if how is Settled.LOST else how
        print(f"{key}: {verdict}", file=sys.stderr, flush=True)

    def _on_observation(self, message: msg.Observation) -> None:
        observation = messages.observation_record(message)
        self._writer.observe(observation)
        self._reporter.acknowledge(observation)

    def _on_description(self, message: msg.SimDescription) -> None:
        new = messages.description_record(message)
        if changed := differences(self._schema, schema(new, self._config.dataset), ("the dataset", "the sim")):
            raise UsageError(f"The sim no longer matches the dataset: {'; '.join(changed)}\n{self._config.command}")
        self._writer.description = new


def run(node: RosNode, config: Config) -> int:
    """Record until the node is told to stop, or until the dataset has `num_episodes`. Return the exit code."""
    is_standalone = not config.run_id
    if not config.dataset.repo_id:
        raise missing_parameter("dataset.repo_id")
    # Create the publisher early, because a bag player that sees it waits until this recorder is ready.
    reporter = ProgressReporter(node, node.instance_id if is_standalone else "recorder")
    if is_standalone:
        refuse_overwriting(config.dataset.folder, config.resume)
        print(f"Waiting for a sim in {node.namespace}", flush=True)
    description = await_description(node, node.namespace, config.run_id, config.sim_timeout_s)
    if description is None:
        return 0
    folder = DatasetFolder(config.dataset, description, config.resume, config.command) if is_standalone else None
    before = folder.count() if folder else 0
    with ExitStack() as stack:
        own = stack.enter_context(closing(SimRecorder(node, config, reporter, description)))
        for sibling in map(node.sibling, config.siblings):
            recorder = SimRecorder(sibling, config, ProgressReporter(sibling, "recorder"), description)
            stack.enter_context(closing(recorder))
        if is_standalone:
            print(f"Recording {node.namespace} from its next episode on. Ctrl-C finishes the dataset.", flush=True)
        spin = node.spin_all if config.siblings else node.spin
        while node.running and not 0 < config.num_episodes <= before + own.saved:
            spin(0.1)
    if folder:
        print(f"Recorded {folder.finish()} episodes: {folder.root}", flush=True)
    return 0
