"""The evaluator node: turns `is_success` into scores."""

from dataclasses import dataclass, field

from ..conductor import Crew, conduct
from ..evaluation import EvalOptions, Evaluation
from ..session import Session


@dataclass(frozen=True)
class Config:
    eval: EvalOptions
    crew: Crew = field(default_factory=Crew)


def run(session: Session, config: Config) -> int:
    return conduct(session, config.crew, Evaluation(config.eval))
