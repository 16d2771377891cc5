"""Reads the messages of formats 1 and 2 as today's."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from ...core.messages import Message
from ...core.records import MESSAGE_FORMAT, no_floats
from .codec import typestore
from .reader import OUR_TYPES, BagReader, RawMessage

DESCRIPTION = f"{OUR_TYPES}SimDescription"
# The fields that those formats lack, with what they then mean.
ADDED: dict[str, dict[str, Any]] = {
    f"{OUR_TYPES}EpisodeKey": {"agent": "", "condition": "", "inference": ""},
    f"{OUR_TYPES}Observation": {"applied_action": no_floats()},
    f"{OUR_TYPES}Episode": {"caveats": [], "last_frame": np.zeros(0, np.uint8)},
}


def upgraded_messages(reader: BagReader) -> Iterator[RawMessage]:
    """A message has the format of the description before it, or else of the bag's first, which may be recorded late."""
    is_old = next((_format(raw) < MESSAGE_FORMAT for raw in reader.messages() if raw.type == DESCRIPTION), False)
    for raw in reader.messages():
        if raw.type == DESCRIPTION:
            is_old = _format(raw) < MESSAGE_FORMAT
        if not (is_old and raw.type in (DESCRIPTION, *ADDED)):
            yield raw
            continue
        try:
            message = _upgraded(_old_typestore().deserialize_cdr(raw.data, raw.type))
        except (SerdeError, ValueError, TypeError, IndexError, MemoryError) as error:
            reader.damage.add(f"a message on {raw.topic} cannot be decoded ({error})")
            continue
        yield replace(raw, data=bytes(typestore().serialize_cdr(message, raw.type)))


def _format(description: RawMessage) -> int:
    """It is the first field in every format, after CDR's four bytes."""
    return int.from_bytes(description.data[4:8], "little")


@cache
def _old_typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(
        {
            name: (constants, [field for field in members if field[0] not in ADDED.get(name, ())])
            for name, (constants, members) in typestore().fielddefs.items()
            if name.startswith(OUR_TYPES)
        }
    )
    return store


def _upgraded(old: Message) -> Message:
    kind = old.__msgtype__
    values = {field.name: getattr(old, field.name) for field in fields(old)} | ADDED.get(kind, {})
    if "key" in values:
        values["key"] = _upgraded(old.key)
    if kind == DESCRIPTION:
        values["format_version"] = MESSAGE_FORMAT
    return typestore().types[kind](**values)
