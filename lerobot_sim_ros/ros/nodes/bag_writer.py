"""Implements the bag writer node for `--bag=full`, which records every message of its sims without dropping any."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from ... import msg
from ...core.episode import messages
from ...core.episode.assembler import EpisodeAssembler, Lost
from ...core.episode.records import Episode, Observation, Settled
from ...core.system.files import lock_folder
from ...storage.bags.writer import McapFile, seal, start_file
from .. import convert
from ..clients.progress import ProgressReporter
from ..node import ACCEPTED, DESCRIPTION, EPISODE, OBSERVATION, RosNode


@dataclass(frozen=True)
class Config:
    """Holds the bag writer node's ROS parameters."""

    folder: str
    sims: tuple[str, ...] = ()  # The sims' namespaces. Empty means the node's own namespace.
    run_id: str = ""
    domains: tuple[int, ...] = ()  # The ROS domain of each sim, if each sim has its own domain.


class LazyBag:
    """Delays creating a bag until the first message is written.

    By then, the node that manages the run has checked that the output folder may be used.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: McapFile | None = None

    @property
    def file(self) -> McapFile:
        """Return the MCAP file that is being written, and create it on first use."""
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock = lock_folder(self._folder)
            self._file = start_file(self._folder)
        return self._file

    def close(self) -> None:
        """Close the MCAP file and write the bag's metadata, if anything was written."""
        if self._file is not None:
            self._file.close()
            seal(self._folder)


class SimCopier:
    """Copies one sim's topics into the bag, under `prefix`."""

    def __init__(self, node: RosNode, namespace: str, prefix: str, run_id: str, bag: LazyBag) -> None:
        self._node, self._namespace, self._prefix, self._run_id, self._bag = node, namespace, prefix, run_id, bag
        self._reporter: ProgressReporter | None = None
        self._description: msg.SimDescription | None = None  # Kept only until it is written to the bag.
        self._assembler, self._cameras = EpisodeAssembler[Episode](), 0
        node.subscribe(DESCRIPTION, self._on_description, namespace)
        node.subscribe(OBSERVATION, self._on_observation, namespace)
        node.subscribe(ACCEPTED, self._on_action, namespace)
        node.subscribe(EPISODE, self._on_episode, namespace)

    def close(self) -> None:
        """Stop sending this bag writer's progress reports to the sim."""
        if self._reporter:
            self._reporter.close()

    def _write(self, topic: str, message: messages.Message) -> None:
        self._bag.file.write(convert.encode(f"{self._prefix}/{topic}", message))

    def _on_description(self, message: msg.SimDescription) -> None:
        if self._run_id in ("", message.run_id):
            self._description, self._cameras = message, len(messages.description_record(message).cameras)
            self._reporter = self._reporter or ProgressReporter(self._node, "bag", self._namespace).start()

    def _on_observation(self, message: msg.Observation) -> None:
        if self._reporter is None:
            return
        observation = messages.observation_record(message)
        for event in self._assembler.observe(observation, self._cameras):
            if isinstance(event, Observation):
                if self._description is not None:
                    self._write("description", self._description)
                    self._description = None
                self._write("observation", message)
            elif isinstance(event, Lost):
                self._reporter.settled(event.episode_id, Settled.LOST)
            else:
                self._save(event)
        self._reporter.acknowledge(observation)

    def _on_action(self, message: msg.ActionChunk) -> None:
        if self._reporter is not None:
            self._write("action", message)

    def _on_episode(self, message: msg.Episode) -> None:
        for episode in self._assembler.end(messages.episode_record(message)):
            self._save(episode)

    def _save(self, episode: Episode) -> None:
        assert self._reporter is not None  # Without a reporter, no observation would have been accepted.
        self._write("episode", convert.episode_message(episode))
        self._bag.file.sync()
        self._reporter.settled(episode.episode_id, Settled.SAVED)


def run(node: RosNode, config: Config) -> int:
    """Write the sims' messages to the bag until the node is told to stop. Return the exit code."""
    with ExitStack() as stack:
        bag = stack.enter_context(closing(LazyBag(Path(config.folder))))
        for number, namespace in enumerate(config.sims or [node.namespace]):
            prefix = f"/sim_{number}" if number else "/sim"
            domain_node = node.in_domain(config.domains[number]) if config.domains else node
            stack.enter_context(closing(SimCopier(domain_node, namespace, prefix, config.run_id, bag)))
        while node.running:
            node.spin(0.1)
        for _ in range(64):  # Write the actions that were sent but have not been handled yet.
            node.spin(0)
    return 0
