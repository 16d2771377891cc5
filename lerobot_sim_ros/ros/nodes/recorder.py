"""The recorder node: writes the episodes of the sim in its namespace to a LeRobot dataset."""

import sys
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ...datasets.folder import DatasetFolder
from ...datasets.intake import Intake
from ...datasets.layout import DatasetOptions, refuse_overwriting, schema
from ...errors import UsageError
from ...records import EpisodeKey, Settled, differences
from .. import convert
from ..link import SIM_TIMEOUT_S, await_description
from ..progress import ProgressReporter
from ..session import DESCRIPTION, EPISODE, OBSERVATION, Session


@dataclass(frozen=True)
class Config:
    dataset: DatasetOptions
    run_id: str = ""  # set if a director owns the dataset; the rest is for a recorder alone
    num_episodes: int = 0  # stop at this total; 0: at Ctrl-C
    resume: bool = False
    command: str = "Start the recorder again with resume:=true, and stop it with Ctrl-C."
    sim_timeout_s: float = SIM_TIMEOUT_S


def run(session: Session, config: Config) -> int:
    alone = not config.run_id
    if not config.dataset.repo_id:
        raise UsageError("The parameter dataset.repo_id is required.")
    reporter = ProgressReporter(session, session.instance_id if alone else "recorder")  # a player waits for its start
    if alone:
        refuse_overwriting(config.dataset.folder, config.resume)
        print(f"Waiting for a sim in {session.namespace}", flush=True)
    description = await_description(session, session.namespace, config.run_id, config.sim_timeout_s)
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

    def on_observation(message: Any) -> None:
        observation = convert.observation_record(message)
        intake.observe(observation)
        reporter.took_in(observation)

    def on_description(message: Any) -> None:
        new = convert.description_record(message)
        if changed := differences(schema(description, config.dataset), schema(new, config.dataset)):
            raise UsageError(f"Another kind of sim now runs here: {'; '.join(changed)}\n{config.command}")
        intake.description = new

    intake = Intake(config.dataset, description, not alone, on_settled)
    session.subscribe(DESCRIPTION, on_description)
    session.subscribe(OBSERVATION, on_observation)
    ends = replace(EPISODE, qos=64) if alone else EPISODE  # alone, the latched ones are from before its time
    session.subscribe(ends, lambda message: intake.end(convert.episode_record(message)))
    with closing(reporter.start()), closing(intake):
        if alone:
            print(f"Recording {session.namespace} from its next episode on. Ctrl-C finishes the dataset.", flush=True)
        while session.running and not 0 < config.num_episodes <= saved:
            session.spin(0.1)
    if folder:
        print(f"Recorded {folder.finish()} episodes: {folder.root}", flush=True)
    return 0
