"""Converts between this package's records and a bag's serialised messages, using `rosbags` and the files in msg/."""

import time
from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ...core.episode import messages
from ...core.episode.description import Description
from ...core.episode.records import Episode, Observation
from ...core.system.files import shipped
from .reader import OUR_TYPES, RawMessage

_RECORDS = {
    f"{OUR_TYPES}SimDescription": messages.description_record,
    f"{OUR_TYPES}Observation": messages.observation_record,
    f"{OUR_TYPES}Episode": messages.episode_record,
}


@cache
def typestore() -> Typestore:
    """Return a `rosbags` type store with the message types of ROS 2 Jazzy and of this package."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in shipped("msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text(encoding="utf-8"), OUR_TYPES + path.stem))
    return store


def decode(raw: RawMessage) -> Description | Observation | Episode | None:
    """Deserialise a bag message into its record. Return None for a message type that replay does not need."""
    if raw.type not in _RECORDS:
        return None
    return _RECORDS[raw.type](typestore().deserialize_cdr(raw.data, raw.type))  # type: ignore[return-value]


def encode_description(topic: str, description: Description) -> RawMessage:
    """Serialise a sim's description as a bag message, stamped with the wall clock as `ros2 bag record` does."""
    return _serialised(topic, messages.description_message(description, _build))


def encode_episode(topic: str, episode: Episode) -> RawMessage:
    """Serialise a finished episode as a bag message, stamped with the wall clock as `ros2 bag record` does."""
    return _serialised(topic, messages.episode_message(episode, _build))


def _build(name: str, /, **fields: messages.Message) -> messages.Message:
    return typestore().types[OUR_TYPES + name](**fields)


def _serialised(topic: str, message: messages.Message) -> RawMessage:
    data = typestore().serialize_cdr(message, message.__msgtype__)
    return RawMessage(topic, message.__msgtype__, time.time_ns(), bytes(data))
