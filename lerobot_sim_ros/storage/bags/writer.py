"""Writes rosbag2 bags in MCAP format. Other tools can read them without this package, and they survive a kill."""

import io
import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mcap.reader import make_reader
from mcap.summary import Summary
from mcap.writer import Writer
from ruamel.yaml import YAML

from ...core.errors import UsageError
from ...core.settings import Json
from ...core.system.files import drafted, publish, write_text
from .codec import typestore
from .reader import OUR_TYPES, BagReader, RawMessage, bag_files
from .upgrade import upgraded_messages

LIBRARY = "lerobot_sim_ros"  # Written into each file's header, which identifies the file as this package's.
LATCHED_TYPES = {f"{OUR_TYPES}SimDescription", f"{OUR_TYPES}Episode"}


def _yaml(content: object) -> str:
    text, yaml = io.StringIO(), YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.dump(content, text)
    return text.getvalue()


def _qos(message_type: str) -> list[Json]:
    """Return the QoS profiles to store for a message type.

    `ros2 bag play` needs them to publish the `SimDescription` message as latched (transient local).
    """
    latched = message_type in LATCHED_TYPES
    forever = {"sec": 9223372036, "nsec": 854775807}
    return [
        {
            "history": "keep_last",
            "depth": 1 if latched else 64,
            "reliability": "reliable",
            "durability": "transient_local" if latched else "volatile",
            "liveliness": "automatic",
            "avoid_ros_namespace_conventions": False,
            **{name: dict(forever) for name in ("deadline", "lifespan", "liveliness_lease_duration")},
        }
    ]


class McapFile:
    """Writes one MCAP file of a bag. A bag may be split into several such files."""

    def __init__(self, path: Path, first: Iterable[RawMessage] = ()) -> None:
        """Open a new file, which replaces `path` only after the `first` messages are safely on disk."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".draft-{path.name}")
        self._file = draft.open("wb")
        self._writer = Writer(self._file)
        self._writer.start(profile="ros2", library=LIBRARY)
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        for message in first:
            self.write(message)
        self._writer.flush()
        publish(draft, path)

    def write(self, message: RawMessage) -> None:
        """Append a message. It is guaranteed to be on disk only after `sync`."""
        if message.type not in self._schemas:
            definition, _ = typestore().generate_msgdef(message.type, ros_version=2)
            self._schemas[message.type] = self._writer.register_schema(message.type, "ros2msg", definition.encode())
        if message.topic not in self._channels:
            metadata = {
                "offered_qos_profiles": _yaml(_qos(message.type)),
                "topic_type_hash": typestore().hash_rihs01(message.type),
            }
            schema = self._schemas[message.type]
            self._channels[message.topic] = self._writer.register_channel(message.topic, "cdr", schema, metadata)
        self._writer.add_message(self._channels[message.topic], message.time_ns, message.data, message.time_ns)

    def sync(self) -> None:
        """Flush all written messages to disk, so that they survive a kill or a power cut."""
        self._writer.flush()
        os.fdatasync(self._file.fileno())

    def close(self) -> None:
        """Write the MCAP index, flush the file to disk and close it."""
        self._writer.finish()
        self._file.flush()
        os.fdatasync(self._file.fileno())
        self._file.close()


def own_files(folder: Path) -> dict[int, Path]:
    """Return the MCAP files in a bag's folder, by their sequence number.

    Raises a UsageError if another program wrote any of them, because adding to that bag would rewrite its files.
    """
    if not folder.exists():
        return {}
    if not folder.is_dir():
        raise UsageError(f"Cannot write a bag to {folder}: it is a file. Move it, or choose another folder.")
    files = {}
    for path in bag_files(folder):
        with path.open("rb") as file:
            name, start = re.fullmatch(r"bag_(\d+)\.mcap", path.name), file.read(64)
        if not name or LIBRARY.encode() not in start:
            raise UsageError(f"lerobot_sim_ros did not write {path}, and adds only to its own bags. Move that file.")
        files[int(name[1])] = path
    return files


def remove_own_files(folder: Path) -> None:
    """Delete the bag files that an earlier run left behind without finishing an episode.

    Raises a UsageError, and deletes nothing, if another program wrote any of the files.
    """
    for path in own_files(folder).values():
        path.unlink()


def start_file(folder: Path, number: int | None = None, first: Iterable[RawMessage] = ()) -> McapFile:
    """Open the bag's MCAP file with this sequence number for writing, or by default a new file after the last."""
    folder.mkdir(parents=True, exist_ok=True)
    own = own_files(folder)
    if number is None:
        seal(folder)
        number = max(own, default=-1) + 1
    (folder / "metadata.yaml").unlink(missing_ok=True)
    return McapFile(folder / f"bag_{number}.mcap", first)


def seal(folder: Path) -> None:
    """Finish a bag so that ROS tools can open it, by repairing its files and writing `metadata.yaml`.

    A file that was truncated by a kill is rewritten with an index. A file in an earlier message format is upgraded.
    """
    files, counts = [], Counter[tuple[str, str]]()
    for path in own_files(folder).values():
        if (summary := _summary(path)) is None or _is_outdated(summary):
            reader = BagReader(path)
            with drafted(path) as draft:
                McapFile(draft, upgraded_messages(reader)).close()
                if summary and reader.damage:
                    raise UsageError(f"Cannot upgrade {path} to the current format: {min(reader.damage)}. Move it.")
            summary = _summary(path)
        assert summary is not None and summary.statistics is not None
        statistics = summary.statistics
        for number, count in statistics.channel_message_counts.items():
            channel = summary.channels[number]
            counts[channel.topic, summary.schemas[channel.schema_id].name] += count
        start, end = statistics.message_start_time, statistics.message_end_time
        files.append((path.name, start, end, statistics.message_count))
    if not files:
        return
    filled = [file for file in files if file[3]] or [("", time.time_ns(), time.time_ns(), 0)]

    def span(start: int, end: int, count: int) -> Json:
        times = {"starting_time": {"nanoseconds_since_epoch": start}, "duration": {"nanoseconds": end - start}}
        return {**times, "message_count": count}

    topics = [
        {
            "topic_metadata": {
                "name": topic,
                "type": kind,
                "serialization_format": "cdr",
                "offered_qos_profiles": _qos(kind),
                "type_description_hash": typestore().hash_rihs01(kind),
            },
            "message_count": count,
        }
        for (topic, kind), count in counts.items()
    ]
    information = {
        "version": 9,
        "storage_identifier": "mcap",
        "ros_distro": "jazzy",
        "compression_format": "",
        "compression_mode": "",
        "custom_data": None,
        **span(min(file[1] for file in filled), max(file[2] for file in filled), counts.total()),
        "topics_with_message_count": topics,
        "relative_file_paths": [name for name, *_ in files],
        "files": [{"path": name, **span(start, end, count)} for name, start, end, count in files],
    }
    write_text(folder / "metadata.yaml", _yaml({"rosbag2_bagfile_information": information}))


def _is_outdated(summary: Summary) -> bool:
    return any(
        channel.metadata["topic_type_hash"] != typestore().hash_rihs01(summary.schemas[channel.schema_id].name)
        for channel in summary.channels.values()
    )


def _summary(path: Path) -> Summary | None:
    with path.open("rb") as file, suppress(Exception):  # A truncated file ends in arbitrary bytes.
        return make_reader(file).get_summary()
    return None
