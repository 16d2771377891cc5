"""`reruns.jsonl`: each try of an episode that ended in an error, and so was not the one that is scored."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ..core.episode.records import EpisodeKey, Rerun
from ..core.errors import UsageError
from ..core.system.files import RERUNS, write_text
from ..core.system.reading import MOST_JSON_BYTES, parse_json, read_bytes


def add_reruns(folder: Path, reruns: Iterable[Rerun]) -> None:
    """Append to the file in an evaluation's folder."""
    if lines := _lines(reruns):
        with (folder / RERUNS).open("a", encoding="utf-8") as file:
            file.write(lines)


def rename_agents(folder: Path, names: Mapping[str, str]) -> None:
    """For a run that has grown by further agents."""
    if reruns := [rerun for rerun in read_reruns(folder) if rerun.key.agent in names]:
        write_text(folder / RERUNS, _lines(Rerun(replace(x.key, agent=names[x.key.agent]), x.reason) for x in reruns))


def _lines(reruns: Iterable[Rerun]) -> str:
    """Each starts with its newline, so that one which a kill cut off spoils no other."""
    return "".join(f"\n{json.dumps(rerun.to_json())}" for rerun in reruns)


def read_reruns(folder: Path) -> list[Rerun]:
    """In the order in which they happened. A line that a kill cut off is left out."""
    path = folder / RERUNS
    if not path.exists():
        return []
    reruns = []
    try:
        lines = read_bytes(path, MOST_JSON_BYTES).splitlines()
    except ValueError as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    for line in lines:
        if line.rstrip().endswith(b'"}'):
            try:
                content = parse_json(line)
                reruns.append(Rerun(EpisodeKey(**content["key"]), content["reason"]))
            except (ValueError, KeyError, TypeError) as error:
                raise UsageError(f"{path} is damaged ({error!r}). Delete this line: {line[:80]!r}") from error
    return reruns
