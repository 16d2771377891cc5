"""Reads the raw messages of a bag in any format that `ros2 bag record` writes, even if the bag is truncated."""

import io
import re
import shutil
import sqlite3
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, override

import zstandard
from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, get_chunk_data_stream

from ...core.errors import UsageError
from ...core.system.reading import read_yaml

OUR_TYPES = "lerobot_sim_ros/msg/"
LARGEST_RECORD = 1 << 30  # In bytes. The limit also applies after decompression.
MOST_METADATA_BYTES = 2_000_000
_FILE_NAME = re.compile(r"[^.].*\.(mcap|db3)(\.zstd)?")


@dataclass(frozen=True)
class RawMessage:
    """Holds one serialised message as a bag stores it. `time_ns` is the wall-clock time of its recording."""

    topic: str
    type: str  # Such as lerobot_sim_ros/msg/Episode.
    time_ns: int
    data: bytes  # The CDR-serialised message.


def bag_files(path: Path) -> list[Path]:
    """Return a bag's storage files in recording order.

    This does not use `metadata.yaml`, which is missing if the recorder was killed.
    """
    found = sorted(path.iterdir()) if path.is_dir() else [path]
    files = [file for file in found if _FILE_NAME.fullmatch(file.name) and file.is_file()]
    # rosbag2 deletes the original after compressing it. If both exist, the compressed file may be incomplete.
    files = [file for file in files if not (file.suffix == ".zstd" and file.with_suffix("") in files)]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(12), file.name))


class BagReader:
    """Reads serialised messages from a bag's folder, from one of its files, or from an evaluation's output folder."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        self.path = path / "bag" if (path / "bag").is_dir() and not bag_files(path) else path
        self.files = bag_files(self.path)
        if not self.files:
            raise UsageError(f"{path} is not a bag: expected .mcap or .db3 files, plain or .zstd.")
        self.cut_off: set[str] = set()
        self.damage: set[str] = set()
        self._listed, self._counted = self._read_metadata(self.files[0].with_name("metadata.yaml"))
        absent = self._listed - {file.name.removesuffix(".zstd") for file in self.files}
        if self.path.is_file() and absent:  # The user asked for only one of the bag's files.
            absent, self._counted = set(), 0
        self.damage |= {f"{name} is listed in metadata.yaml but missing" for name in absent}
        self.topics: Counter[tuple[str, str]] = Counter()

    def messages(self) -> Iterator[RawMessage]:
        """Yield the bag's messages that have one of this package's types.

        Afterwards, `topics` counts the messages of all types. `cut_off` names the files whose recording was
        interrupted, and `damage` describes anything else that could not be read.
        """
        self.topics.clear()
        for file in self.files:
            try:
                for message in _read(file):
                    self.topics[message.topic, message.type] += 1
                    if message.type.startswith(OUR_TYPES):
                        yield _decompressed(message)
            except (EndOfFile, struct.error):
                if file.name.removesuffix(".zstd") in self._listed:  # A recorder writes metadata.yaml last.
                    self.damage.add(f"{file.name} is cut short, though metadata.yaml says that it was finished")
                else:
                    self.cut_off.add(file.name)
            except (McapError, sqlite3.Error, zstandard.ZstdError, ValueError, KeyError, RuntimeError) as error:
                self.damage.add(f"{file.name} is damaged or cut off ({error})")
        if not self.damage and self.topics.total() < self._counted:
            names = ", ".join(file.name for file in self.files)
            self.damage.add(f"metadata.yaml counts {self._counted} messages, but {names} hold {self.topics.total()}")

    def _read_metadata(self, path: Path) -> tuple[set[str], int]:
        """Return the file names and the message count in `metadata.yaml`. An interrupted recording has neither."""
        if not path.exists():
            return set(), 0
        try:
            information = read_yaml(path, MOST_METADATA_BYTES)["rosbag2_bagfile_information"]
            names = {Path(name).name.removesuffix(".zstd") for name in information["relative_file_paths"]}
            return names, int(information["message_count"])
        except (UsageError, KeyError, TypeError, ValueError, OverflowError) as error:
            self.damage.add(f"metadata.yaml is damaged, so the bag cannot be checked for completeness ({error})")
            return set(), 0


def _read(file: Path) -> Iterator[RawMessage]:
    if file.name.endswith(".db3"):
        yield from _read_sqlite(file)
        return
    with zstandard.open(file) if file.suffix == ".zstd" else file.open("rb") as stream:
        if ".mcap" in file.suffixes[-2:]:
            yield from _read_mcap(stream)
            return
        with tempfile.NamedTemporaryFile(suffix=".db3") as plain:
            shutil.copyfileobj(stream, plain)
            plain.flush()
            yield from _read_sqlite(Path(plain.name))


class _RecordReader(StreamReader):
    """Reads MCAP records, and treats zero bytes in place of a record as the end of the file.

    An interrupted download can leave a long run of zeros, which the mcap library would skip byte by byte.
    """

    def __init__(self, stream: IO[bytes], in_chunk: bool) -> None:
        super().__init__(
            stream, in_chunk, emit_chunks=True, validate_crcs=not in_chunk, record_size_limit=LARGEST_RECORD
        )

    @override
    def _read_record(self, opcode: int, length: int) -> McapRecord | None:
        if opcode == 0:  # No MCAP record has this opcode.
            raise EndOfFile
        return super()._read_record(opcode, length)


def _mcap_records(stream: IO[bytes]) -> Iterator[McapRecord]:
    """Yield the records of an MCAP stream, unpacking each chunk after checking its size."""
    for record in _RecordReader(stream, in_chunk=False).records:
        if not isinstance(record, Chunk):
            yield record
            continue
        announced = zstandard.frame_content_size(record.data) if record.compression == "zstd" else 0
        if max(record.uncompressed_size, announced) > LARGEST_RECORD:
            raise ValueError(f"a chunk is over the limit of {LARGEST_RECORD:,} bytes")
        data, length = get_chunk_data_stream(record, validate_crc=True)
        inner = io.BytesIO(data.read(length))
        records = _RecordReader(inner, in_chunk=True).records
        while inner.tell() < length:
            yield next(records)


def _read_mcap(stream: IO[bytes]) -> Iterator[RawMessage]:
    types: dict[int, str] = {0: ""}
    channels: dict[int, Channel] = {}
    for record in _mcap_records(stream):
        if isinstance(record, Schema):
            types[record.id] = record.name
        elif isinstance(record, Channel):
            channels[record.id] = record
        elif isinstance(record, Message):
            channel = channels[record.channel_id]
            yield RawMessage(channel.topic, types[channel.schema_id], record.log_time, record.data)


def _read_sqlite(file: Path) -> Iterator[RawMessage]:
    query = "SELECT name, type, timestamp, data FROM messages JOIN topics ON topics.id = topic_id ORDER BY messages.id"
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
        if database.execute("SELECT 1 FROM sqlite_master WHERE type = 'view'").fetchone():
            raise ValueError("it has an SQL view, which rosbag2 never writes and which could return endless rows")
        yield from (RawMessage(*row) for row in database.execute(query))


def _decompressed(message: RawMessage) -> RawMessage:
    """Decompress a message if it is zstd-compressed.

    Only `metadata.yaml` declares per-message compression, and it may be missing. The zstd header is a safe test,
    because CDR data never starts with it.
    """
    if not message.data.startswith(zstandard.FRAME_HEADER):
        return message
    data = zstandard.ZstdDecompressor().stream_reader(message.data).read(LARGEST_RECORD)
    return RawMessage(message.topic, message.type, message.time_ns, data)
