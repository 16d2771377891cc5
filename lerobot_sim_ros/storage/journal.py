"""Reads and writes `journal.jsonl`, an evaluation's crash-safe log: a header line, then a line per finished episode."""

import base64
import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from ..core.episode.description import Description
from ..core.episode.records import Episode, EpisodeKey, EpisodeStats, Outcome
from ..core.errors import UsageError
from ..core.run.growth import new_names, obstacles
from ..core.run.header import EpisodeGrid, Header
from ..core.run.identity import reconciled
from ..core.run.provenance import Provenance
from ..core.settings import Json
from ..core.system.files import drafted, write_text
from ..core.system.reading import MOST_JSON_BYTES, parse_json, read_line
from .reruns import rename_agents

JOURNAL_FORMAT = 5
_ARRAYS = {
    **{"actions": "<f4", "rewards": "<f4", "successes": "?", "digests": "<u8"},
    **{"inference_ms": "<f4", "inferred_at": "<i4"},
}


def _header_line(header: Header) -> str:
    content = {
        "format_version": JOURNAL_FORMAT,
        "description": header.description.to_json(),
        "protocol": asdict(header.grid),
        "settings": header.settings,
        "provenance": header.provenance.to_json(),
        "smoke": header.smoke,
        "shard": header.shard,
    }
    return json.dumps(content) + "\n"


def _parse_header(line: bytes, path: Path) -> tuple[Header, int]:
    """Parse the first line of `journal.jsonl`, and return the run's settings and the file's format version."""
    try:
        content = parse_json(line)
        if (version := content.pop("format_version")) > JOURNAL_FORMAT:
            raise UsageError(f"{path} has format {version}, from a newer lerobot_sim_ros. Upgrade to read it.")
        description, grid = Description.from_json(content.pop("description")), content.pop("protocol")
        content["provenance"], content["shard"] = Provenance.from_json(content["provenance"]), tuple(content["shard"])
        return Header(description, EpisodeGrid(**grid), **content), version
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"{path} is not a valid journal: its first line is not a header ({error!r})") from error


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as lines:
            yield lines
    except OSError as error:
        raise UsageError(f"Cannot read the journal {path}: {error.strerror}") from error


def read_header(path: Path) -> Header:
    """Read the run's settings from the first line of a journal file, without reading its episodes."""
    with _opened(path) as lines:
        return _parse_header(read_line(lines), path)[0]


class Journal:
    """Reads and appends to the file in which an evaluation stores each finished episode.

    Episodes stay on disk. Memory holds only each episode's key, file offset, elapsed time and success.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets: dict[EpisodeKey, int] = {}
        self.elapsed_s: dict[EpisodeKey, float] = {}  # Each episode's share of the run's wall time.
        self.successes: dict[EpisodeKey, bool] = {}
        with _opened(path) as lines:
            self.header, self.format_version = _parse_header(read_line(lines), path)
            self._end = lines.tell()
            for number, line in enumerate(iter(lambda: read_line(lines), b""), start=2):
                if len(line) == MOST_JSON_BYTES:
                    raise UsageError(f"Line {number} of {path} is over the limit of {MOST_JSON_BYTES:,} bytes.")
                if not line.endswith(b"\n"):
                    break  # The process was killed while writing this line, so the episode never counted as finished.
                if line.strip():
                    episode, elapsed_s = self._decode(line, number)
                    self._offsets.setdefault(episode.key, self._end)
                    self.elapsed_s.setdefault(episode.key, elapsed_s)
                    self.successes.setdefault(episode.key, episode.success)
                self._end += len(line)

    @classmethod
    def create(cls, path: Path, header: Header) -> Self:
        """Create a journal file that holds the run's settings (`header`) and no episodes. Any old file is replaced."""
        write_text(path, _header_line(header))
        return cls(path)

    def resumed_header(self, asked: Header) -> tuple[Header, dict[str, str]]:
        """Return the settings with which to resume this run, and a map from each stored agent's name to its new name.

        `asked` holds the settings of the resuming command. Raises a UsageError if the stored episodes do not fit them.
        """
        header = reconciled(self.header, asked, len(self), asked.provenance.allowed)
        if changed := obstacles(header, asked, {key.agent for key in self._offsets}):
            raise UsageError(f"Cannot resume {self.path.parent} with different settings:\n  " + "\n  ".join(changed))
        old, new = header.provenance, asked.provenance
        provenance = replace(
            old,
            allowed=tuple(sorted({*old.allowed, *new.allowed})),
            unscored={},  # These agents get another try.
            measured_latency_ms=old.measured_latency_ms if new.measured_latency_ms is None else new.measured_latency_ms,
        )
        settings = {**asked.settings, "agent": header.first_agent}
        if "agents" in asked.settings or "agents" in header.settings:
            settings = asked.settings
            provenance = replace(provenance, checkpoint=new.checkpoint, checkpoints=new.checkpoints)
        resumed = replace(asked, settings=settings, provenance=provenance, smoke=header.smoke, shard=header.shard)
        return resumed, new_names(header, asked)

    def rewritten(self, header: Header, names: Mapping[str, str]) -> "Journal":
        """Rewrite the file in the current format, with the run settings and agent names from `resumed_header`.

        Returns the updated journal. The file is left alone if nothing would change.
        """
        if any(old != new for old, new in names.items()):
            return self._with_names(header, names)
        if _header_line(header) == _header_line(self.header) and self.format_version == JOURNAL_FORMAT:
            return self
        return self._with_header(header)

    def with_provenance(self, provenance: Provenance) -> "Journal":
        """Replace the file's record of how and where the run was made, and return the updated journal."""
        if provenance == self.header.provenance:
            return self
        return self._with_header(replace(self.header, provenance=provenance))

    def _with_header(self, header: Header) -> "Journal":
        with self.path.open("rb") as old, drafted(self.path) as draft, draft.open("wb") as new:
            old.readline()
            new.write(_header_line(header).encode())
            shutil.copyfileobj(old, new)
        return Journal(self.path)

    def _with_names(self, header: Header, names: Mapping[str, str]) -> "Journal":
        with drafted(self.path) as draft, draft.open("wb") as new:
            new.write(_header_line(header).encode())
            for key, elapsed_s in self.elapsed_s.items():
                renamed = replace(self.episode(key), key=replace(key, agent=names[key.agent]))
                new.write(_episode_line(renamed, elapsed_s))
        rename_agents(self.path.parent, names)
        return Journal(self.path)

    def __len__(self) -> int:
        return len(self._offsets)

    def __contains__(self, key: EpisodeKey) -> bool:
        return key in self._offsets

    def missing(self) -> list[EpisodeKey]:
        """Return the keys of the planned episodes that are not in the journal yet, in the run's order.

        Episodes of an agent that could not be scored are left out.
        """
        unscored = self.header.provenance.unscored
        return [key for key in self.header.planned_keys() if key not in self and key.agent not in unscored]

    def add(self, episode: Episode, elapsed_s: float) -> bool:
        """Append an episode and flush it to disk. Return false, and write nothing, if its key is already stored."""
        if episode.key in self:
            return False
        line = _episode_line(episode, elapsed_s)
        with self.path.open("r+b") as file:
            file.truncate(self._end)
            file.seek(self._end)
            file.write(line)
            file.flush()
            os.fdatasync(file.fileno())
        self._offsets[episode.key], self.elapsed_s[episode.key] = self._end, elapsed_s
        self.successes[episode.key] = episode.success
        self._end += len(line)
        return True

    def episodes(self) -> Iterator[Episode]:
        """Iterate over the stored episodes in the run's planned order, reading each from disk."""
        return (self.episode(key) for key in self.header.planned_keys() if key in self)

    def episode(self, key: EpisodeKey) -> Episode:
        """Read one episode from disk. Its episode key must be in the journal."""
        with self.path.open("rb") as file:
            file.seek(self._offsets[key])
            return self._decode(file.readline(), 0)[0]

    def _decode(self, line: bytes, number: int) -> tuple[Episode, float]:
        try:
            content = parse_json(line)
            if content.pop("crc32") != _checksum(content):
                raise ValueError("wrong checksum")
            content.setdefault("inferred_at", "")
            for name, dtype in _ARRAYS.items():
                content[name] = np.frombuffer(base64.b64decode(content[name]), dtype)
            content["caveats"] = tuple(content.get("caveats", ()))
            content["last_frame"] = base64.b64decode(content.get("last_frame", ""))
            key, outcome, stats = content.pop("key"), content.pop("outcome"), content.pop("effort")
            # Format 1 stores only the episode's own wall time, during which the other workers also ran.
            elapsed_s = content.pop("elapsed_s", stats["wall_s"] / (self.header.provenance.workers or 1))
            episode = Episode(key=EpisodeKey(**key), outcome=Outcome(outcome), stats=EpisodeStats(**stats), **content)
            return episode, elapsed_s
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(
                f"Line {number} of {self.path} is damaged ({error}). Delete that line, then use --resume=true to run "
                "its episode again."
            ) from error


def _episode_line(episode: Episode, elapsed_s: float) -> bytes:
    binary = {name: getattr(episode, name).astype(dtype).tobytes() for name, dtype in _ARRAYS.items()}
    binary["last_frame"] = episode.last_frame
    content = {**asdict(episode), **{name: base64.b64encode(raw).decode() for name, raw in binary.items()}}
    content["key"], content["effort"], content["elapsed_s"] = episode.key.to_json(), content.pop("stats"), elapsed_s
    return json.dumps({**content, "crc32": _checksum(content)}).encode() + b"\n"


def _checksum(content: Json) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
