"""The recorder node: writes the episodes of the sim in its namespace to a LeRobot dataset."""

import sys
from contextlib import closing
from dataclasses import dataclass, replace

from ... import msg
from ...core import messages
from ...core.errors import UsageError
from ...core.records import EpisodeKey, Settled, differences
from ...core.spec import SIM_TIMEOUT_S, DatasetSpec
from ...storage.datasets.folder import DatasetFolder
from ...storage.datasets.layout import refuse_overwriting, schema
from ...storage.datasets.stream_writer import StreamWriter
from ..node import DESCRIPTION, EPISODE, OBSERVATION, RosNode
from ..parameters import missing_parameter
from ..progress import ProgressReporter
from ..sim_client import await_description


@dataclass(frozen=True)
class Config:
    """The recorder's parameters."""

    dataset: DatasetSpec
    run_id: str = ""  # set if a director owns the dataset; the rest is for a recorder alone
    num_episodes: int = 0  # stop at this total; 0: at Ctrl-C
    resume: bool = False
    command: str = "Start the recorder again with resume:=true, and stop it with Ctrl-C."
    sim_timeout_s: float = SIM_TIMEOUT_S


def run(node: RosNode, config: Config) -> int:
    """Record until told to stop, or until the dataset has `num_episodes`. Returns the exit code."""
    alone = not config.run_id
    if not config.dataset.repo_id:
        raise missing_parameter("dataset.repo_id")
    reporter = ProgressReporter(node, node.instance_id if alone else "recorder")  # a player waits for its start
    if alone:
        refuse_overwriting(config.dataset.folder, config.resume)
        print(f"Waiting for a sim in {node.namespace}", flush=True)
    description = await_description(node, node.namespace, config.run_id, config.sim_timeout_s)
    if description is None:
        return 0
    folder = DatasetFolder(config.dataset, description, config.resume, config.command) if alone else None
    saved = folder.count() if folder else 0

    def on_settled(episode_id: str, key: EpisodeKey, how: Settled) -> None:
        nonlocal saved
        saved += how is Settled.SAVED
        reporter.settled(episode_id, how)
        verdict = "did not arrive whole, and is not saved" if how is Settled.LOST else how
        print(f"{key}: {verdict}", file=sys.stderr, flush=True)

    def on_observation(message: msg.Observation) -> None:
        observation = messages.observation_record(message)
        writer.observe(observation)
        reporter.took_in(observation)

    def on_description(message: msg.SimDescription) -> None:
        new = messages.description_record(message)
        if changed := differences(schema(description, config.dataset), schema(new, config.dataset)):
            raise UsageError(f"Another kind of sim now runs here: {'; '.join(changed)}\n{config.command}")
        writer.description = new

    writer = StreamWriter(config.dataset, description, not alone, on_settled)
    node.subscribe(DESCRIPTION, on_description)
    node.subscribe(OBSERVATION, on_observation)
    ends = replace(EPISODE, qos=64) if alone else EPISODE  # alone, the latched ones are from before its time
    node.subscribe(ends, lambda message: writer.end(messages.episode_record(message)))
    with closing(reporter.start()), closing(writer):
        if alone:
            print(f"Recording {node.namespace} from its next episode on. Ctrl-C finishes the dataset.", flush=True)
        while node.running and not 0 < config.num_episodes <= saved:
            node.spin(0.1)
    if folder:
        print(f"Recorded {folder.finish()} episodes: {folder.root}", flush=True)
    return 0
