"""The director node: starts a recording's episodes, and owns the dataset that its recorders write into."""

from dataclasses import dataclass, field

from ...datasets.layout import DatasetOptions
from ..conductor import Crew, conduct
from ..recording import Recording, RecordOptions
from ..session import Session


@dataclass(frozen=True)
class Config:
    dataset: DatasetOptions
    record: RecordOptions = field(default_factory=RecordOptions)
    crew: Crew = field(default_factory=lambda: Crew(helpers=["recorder"]))


def run(session: Session, config: Config) -> int:
    return conduct(session, config.crew, Recording(config.record, config.dataset))
