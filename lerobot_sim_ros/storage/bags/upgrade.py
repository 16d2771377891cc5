"""Converts bag messages that earlier releases wrote to the current message format."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from ...core.episode.description import MESSAGE_FORMAT
from ...core.episode.messages import Message
from ...core.episode.records import no_floats
from .codec import typestore
from .reader import OUR_TYPES, BagReader, RawMessage

DESCRIPTION = f"{OUR_TYPES}SimDescription"
# The fields that each format version added to a message type, with the value that an older message gets.
ADDED: dict[str, dict[int, dict[str, Any]]] = {
    f"{OUR_TYPES}EpisodeKey": {3: {"agent": "", "condition": "", "inference": ""}},
    f"{OUR_TYPES}Observation": {3: {"applied_action": no_floats()}},
    f"{OUR_TYPES}Episode": {
        3: {"caveats": [], "last_frame": np.zeros(0, np.uint8)},
        4: {"inferred_at": np.zeros(0, np.int32)},
    },
}


def upgraded_messages(reader: BagReader) -> Iterator[RawMessage]:
    """Yield the bag's messages, converting those of an earlier format to the current format.

    Only `SimDescription` messages state a format version, so any other message is read in the version of the latest one
    before it. A message that comes before all of them uses the version of the first, which may have been recorded late.
    """
    version = next((_format_version(raw) for raw in reader.messages() if raw.type == DESCRIPTION), MESSAGE_FORMAT)
    for raw in reader.messages():
        if raw.type == DESCRIPTION:
            version = _format_version(raw)
        is_outdated = version < MESSAGE_FORMAT if raw.type == DESCRIPTION else _missing_fields(raw.type, version)
        if not is_outdated:
            yield raw
            continue
        try:
            message = _upgraded(_old_typestore(version).deserialize_cdr(raw.data, raw.type), version)
        except (SerdeError, ValueError, TypeError, IndexError, MemoryError) as error:
            reader.damage.add(f"a message on {raw.topic} cannot be decoded ({error})")
            continue
        yield replace(raw, data=bytes(typestore().serialize_cdr(message, raw.type)))


def _format_version(description: RawMessage) -> int:
    """Read the format version from a serialised sim description.

    The version is the first field in every format, right after the four-byte CDR header.
    """
    return int.from_bytes(description.data[4:8], "little")


def _missing_fields(kind: str, version: int) -> dict[str, Any]:
    """Return the fields that were added to a message type after this format version, with their default values."""
    return {name: x for since, added in ADDED.get(kind, {}).items() if since > version for name, x in added.items()}


@cache
def _old_typestore(version: int) -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(
        {
            name: (constants, [field for field in members if field[0] not in _missing_fields(name, version)])
            for name, (constants, members) in typestore().fielddefs.items()
            if name.startswith(OUR_TYPES)
        }
    )
    return store


def _upgraded(old: Message, version: int) -> Message:
    kind = old.__msgtype__
    values = {field.name: getattr(old, field.name) for field in fields(old)} | _missing_fields(kind, version)
    if "key" in values:
        values["key"] = _upgraded(old.key, version)
    if kind == DESCRIPTION:
        values["format_version"] = MESSAGE_FORMAT
    return typestore().types[kind](**values)
