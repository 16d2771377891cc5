"""Reads and writes `reruns.jsonl`, which lists each attempt at an episode that ended in an error and was not scored."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ..core.episode.records import EpisodeKey, Rerun
from ..core.errors import UsageError
from ..core.system.files import RERUNS, write_text
from ..core.system.reading import MOST_JSON_BYTES, parse_json, read_bytes


def add_reruns(folder: Path, reruns: Iterable[Rerun]) -> None:
    """Append failed episode attempts to `reruns.jsonl` in an evaluation's output folder."""
    if lines := _lines(reruns):
        with (folder / RERUNS).open("a", encoding="utf-8") as file:
            file.write(lines)


def rename_agents(folder: Path, names: Mapping[str, str]) -> None:
    """Rename the agents in `reruns.jsonl`, after a resume that added agents has changed their names."""
    if reruns := [rerun for rerun in read_reruns(folder) if rerun.key.agent in names]:
        write_text(folder / RERUNS, _lines(Rerun(replace(x.key, agent=names[x.key.agent]), x.reason) for x in reruns))


def _lines(reruns: Iterable[Rerun]) -> str:
    """Format the failed attempts as JSON lines.

    Each line starts with its newline, so that a line that was truncated by a kill cannot corrupt the next line.
    """
    return "".join(f"\n{json.dumps(rerun.to_json())}" for rerun in reruns)


def read_reruns(folder: Path) -> list[Rerun]:
    """Read an evaluation's failed episode attempts, oldest first. A line that was truncated by a kill is skipped."""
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
