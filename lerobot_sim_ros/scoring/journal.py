"""An evaluation's durable record: a header line, then one JSON line for each finished episode."""

import base64
import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..errors import UsageError
from ..files import write_text
from ..records import Description, Effort, Episode, EpisodeKey, Outcome

JOURNAL = "journal.jsonl"
JOURNAL_FORMAT = 1
_ARRAYS = {"actions": "<f4", "rewards": "<f4", "successes": "?", "digests": "<u8", "inference_ms": "<f4"}


@dataclass(frozen=True)
class Protocol:
    """Which episodes an evaluation runs."""

    n_episodes: int
    seed: int
    max_episode_steps: int | None
    latencies_ms: list[float]

    def keys(self, description: Description) -> list[EpisodeKey]:
        """In key order, which is the order of every output."""
        return [
            EpisodeKey(suite, task_id, index, self.seed + index, latency)
            for suite, task_id in description.tasks
            for latency in self.latencies_ms
            for index in range(self.n_episodes)
        ]


@dataclass(frozen=True)
class Header:
    description: Description
    protocol: Protocol
    settings: dict[str, Any]  # the rest of what decides an episode: the agent, the sim's speed
    provenance: dict[str, Any]  # how the run was made, where that decides nothing
    smoke: bool = False
    shard: tuple[int, int] = (0, 1)

    def planned_keys(self) -> list[EpisodeKey]:
        """A shard is a stretch of the key order, so that it builds few tasks."""
        keys, (index, count) = self.protocol.keys(self.description), self.shard
        return keys[len(keys) * index // count : len(keys) * (index + 1) // count]

    def identity(self) -> dict[str, Any]:
        """What must be equal for episodes to belong to one result."""
        simulator = self.description.to_json()
        del simulator["versions"]["lerobot_sim_ros"], simulator["format_version"]
        return {**asdict(self.protocol), **self.settings, "simulator": simulator}


class Journal:
    """Episodes stay on disk. Only each one's key and offset is kept in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets: dict[EpisodeKey, int] = {}
        try:
            with path.open("rb") as lines:
                self.header = self._read_header(lines.readline())
                self._end = lines.tell()
                for number, line in enumerate(lines, start=2):
                    if not line.endswith(b"\n"):
                        break  # cut off by a kill, and so never reported as finished
                    if line.strip():
                        self._offsets.setdefault(self._decode(line, number).key, self._end)
                    self._end += len(line)
        except OSError as error:
            raise UsageError(f"Cannot read the journal {path}: {error.strerror}") from error

    @classmethod
    def create(cls, path: Path, header: Header) -> Self:
        content = {"format_version": JOURNAL_FORMAT, **asdict(header), "description": header.description.to_json()}
        write_text(path, json.dumps(content) + "\n")
        return cls(path)

    def __len__(self) -> int:
        return len(self._offsets)

    def __contains__(self, key: EpisodeKey) -> bool:
        return key in self._offsets

    def missing(self) -> list[EpisodeKey]:
        return [key for key in self.header.planned_keys() if key not in self]

    def add(self, episode: Episode) -> bool:
        """Make an episode durable. False if its key is there already: the first one wins."""
        if episode.key in self:
            return False
        arrays = {name: getattr(episode, name).astype(dtype).tobytes() for name, dtype in _ARRAYS.items()}
        content = {**asdict(episode), **{name: base64.b64encode(raw).decode() for name, raw in arrays.items()}}
        line = json.dumps({**content, "crc32": _checksum(content)}).encode() + b"\n"
        with self.path.open("r+b") as file:
            file.truncate(self._end)
            file.seek(self._end)
            file.write(line)
            file.flush()
            os.fdatasync(file.fileno())
        self._offsets[episode.key] = self._end
        self._end += len(line)
        return True

    def episodes(self) -> Iterator[Episode]:
        """In key order."""
        return (self.episode(key) for key in self.header.planned_keys() if key in self)

    def episode(self, key: EpisodeKey) -> Episode:
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            return self._decode(file.readline(), 0)

    def _read_header(self, line: bytes) -> Header:
        try:
            content = json.loads(line)
            if (version := content.pop("format_version")) > JOURNAL_FORMAT:
                raise UsageError(f"{self.path} has format {version}, from a newer lerobot_sim_ros. Upgrade to read it.")
            description, protocol = Description.from_json(content.pop("description")), content.pop("protocol")
            return Header(description, Protocol(**protocol), shard=tuple(content.pop("shard")), **content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{self.path} does not start with a journal's header ({error!r})") from error

    def _decode(self, line: bytes, number: int) -> Episode:
        try:
            content = json.loads(line)
            if content.pop("crc32") != _checksum(content):
                raise ValueError("wrong checksum")
            for name, dtype in _ARRAYS.items():
                content[name] = np.frombuffer(base64.b64decode(content[name]), dtype)
            key, outcome, effort = content.pop("key"), content.pop("outcome"), content.pop("effort")
            return Episode(key=EpisodeKey(**key), outcome=Outcome(outcome), effort=Effort(**effort), **content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(
                f"Line {number} of {self.path} is damaged ({error}). Delete that line, and --resume=true runs it again."
            ) from error


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def holds_results(folder: Path) -> bool:
    """Whether writing an evaluation here would overwrite one. A journal with no episode is not a result."""
    journal = folder / JOURNAL
    if journal.is_file():
        with journal.open("rb") as lines:
            return len(list(zip(range(2), lines, strict=False))) > 1
    return any((folder / name).exists() for name in ("eval_info.json", "metrics.json", "report.html", "bag"))


def refuse_overwriting(folder: Path, resume: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--output_dir={folder} is a file, not a folder.")
    resumable = (folder / JOURNAL).is_file()
    if holds_results(folder) and not (resume and resumable):
        advice = "Add --resume=true to finish that run, or choose" if resumable else "Choose"
        raise UsageError(f"{folder} already holds results. {advice} another --output_dir.")
