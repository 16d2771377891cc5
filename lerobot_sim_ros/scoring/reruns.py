"""`reruns.jsonl`: each try of an episode that ended in an error, and so was not the one that is scored."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import UsageError
from ..files import RERUNS
from ..records import EpisodeKey


@dataclass(frozen=True)
class Rerun:
    key: EpisodeKey
    reason: str


def add_reruns(folder: Path, reruns: Iterable[Rerun]) -> None:
    # Each line starts with its newline, so that one which a kill cut off spoils no other.
    if lines := "".join(f"\n{json.dumps(asdict(rerun))}" for rerun in reruns):
        with (folder / RERUNS).open("a", encoding="utf-8") as file:
            file.write(lines)


def read_reruns(folder: Path) -> list[Rerun]:
    path = folder / RERUNS
    reruns = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        if line.rstrip().endswith(b'"}'):
            try:
                content = json.loads(line)
                reruns.append(Rerun(EpisodeKey(**content["key"]), content["reason"]))
            except (ValueError, KeyError, TypeError) as error:
                raise UsageError(f"{path} is damaged ({error!r}). Delete this line: {line[:80]!r}") from error
    return reruns
