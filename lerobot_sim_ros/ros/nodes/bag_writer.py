"""The bag writer node, for `--bag=full`: every message of its sims, with none dropped."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...bags.writer import McapFile, seal, start_file
from ...files import lock_folder
from ...records import Settled
from .. import convert
from ..progress import ProgressReporter
from ..session import ACCEPTED, DESCRIPTION, EPISODE, OBSERVATION, Session


@dataclass(frozen=True)
class Config:
    folder: str
    sims: list[str] = field(default_factory=list)  # namespaces; none means the node's own
    run_id: str = ""


class LazyBag:
    """Opened by the first observation: by then the run's lead has accepted the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: McapFile | None = None

    @property
    def file(self) -> McapFile:
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock = lock_folder(self._folder)
            self._file = start_file(self._folder)
        return self._file

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            seal(self._folder)


class Tap:
    """Copies one sim's topics into the bag, under `prefix`."""

    def __init__(self, session: Session, namespace: str, prefix: str, run_id: str, bag: LazyBag) -> None:
        self._session, self._namespace, self._prefix, self._run_id, self._bag = session, namespace, prefix, run_id, bag
        self._reporter: ProgressReporter | None = None
        self._description: Any = None  # until it is written
        self._episode_id, self._next_step, self._whole = "", 0, False
        self._end: Any = None
        session.subscribe(DESCRIPTION, self._on_description, namespace)
        session.subscribe(OBSERVATION, self._on_observation, namespace)
        session.subscribe(ACCEPTED, self._on_action, namespace)
        session.subscribe(EPISODE, self._on_episode, namespace)

    def close(self) -> None:
        if self._reporter:
            self._reporter.close()

    def _write(self, topic: str, message: Any) -> None:
        self._bag.file.write(convert.encode(f"{self._prefix}/{topic}", message))

    def _on_description(self, message: Any) -> None:
        if self._run_id in ("", message.run_id):
            self._description = message
            self._reporter = self._reporter or ProgressReporter(self._session, "bag", self._namespace).start()

    def _on_observation(self, message: Any) -> None:
        if self._reporter is None:
            return
        if message.episode_id != self._episode_id:
            self._episode_id, self._next_step, self._whole = message.episode_id, 0, True
        if message.step < self._next_step:
            return
        if self._description is not None:
            self._write("description", self._description)
            self._description = None
        self._whole &= message.step == self._next_step
        self._next_step = message.step + 1
        self._write("observation", message)
        self._reporter.took_in(convert.observation_record(message))
        self._conclude(self._reporter)

    def _on_action(self, message: Any) -> None:
        if self._reporter is not None:
            self._write("action", message)

    def _on_episode(self, message: Any) -> None:
        self._end = message
        if self._reporter is not None:
            self._conclude(self._reporter)

    def _conclude(self, reporter: ProgressReporter) -> None:
        """Topics are not ordered, so an episode's end may be here before its last steps."""
        end = self._end
        if end is not None and end.episode_id == self._episode_id and self._next_step > len(end.rewards):
            self._end = None
            if self._whole:
                self._write("episode", end)
                self._bag.file.sync()
            reporter.settled(end.episode_id, Settled.SAVED if self._whole else Settled.LOST)


def run(session: Session, config: Config) -> int:
    with ExitStack() as stack:
        bag = stack.enter_context(closing(LazyBag(Path(config.folder))))
        for number, namespace in enumerate(config.sims or [session.namespace]):
            prefix = f"/sim_{number}" if number else "/sim"
            stack.enter_context(closing(Tap(session, namespace, prefix, config.run_id, bag)))
        while session.running:
            session.spin(0.1)
        for _ in range(64):  # actions that were sent, but not yet taken
            session.spin(0)
    return 0
