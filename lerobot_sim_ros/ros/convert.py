"""Converts this package's dataclasses to rclpy's messages and back.

The conversions for the messages that are stored in bags are in `core/episode/messages.py`.
"""

import time
from array import array
from collections.abc import Callable
from dataclasses import fields

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from .. import msg
from ..core.episode import messages
from ..core.episode.conventions import camera_name
from ..core.episode.description import Description
from ..core.episode.messages import Message, floats, key_message, metric_messages, same_fields
from ..core.episode.records import Chunk, Episode, EpisodeKey, Image, Observation, Progress, ResetRequest
from ..srv import ResetEpisode
from ..storage.bags.reader import OUR_TYPES, RawMessage

_TYPE_CODES = {"float32": "f", "int32": "i", "uint8": "B", "uint32": "I", "uint64": "Q"}


def _build(name: str, /, **values: object) -> Message:
    return getattr(msg, name)(**{key: _packed(x) if isinstance(x, np.ndarray) else x for key, x in values.items()})


def _packed(values: np.ndarray) -> array | list[bool]:
    """Convert a NumPy array to the value of a message's array field.

    rclpy accepts Python's `array.array` at once, but checks any other type slowly, element by element.
    """
    return values.tolist() if values.dtype == np.bool_ else array(_TYPE_CODES[values.dtype.name], values.tobytes())


def _packed_floats(values: object) -> array:
    return array("f", np.asarray(values, np.float32).tobytes())


def stamp(stamp_ns: int) -> Time:
    """Convert nanoseconds of sim time to a ROS `Time` message."""
    return Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)


def optical_frame(feature: str) -> str:
    """Return the id of a camera's optical frame, given its feature name, such as `observation.images.top`."""
    return f"{camera_name(feature)}_optical_frame"


def image_message(frame_id: str, pixels: Image, stamp_ns: int) -> ImageMessage:
    """Convert a uint8 array of shape (height, width, 3) to an `rgb8` image message."""
    height, width, _ = pixels.shape
    header = Header(stamp=stamp(stamp_ns), frame_id=frame_id)
    message = ImageMessage(header=header, height=height, width=width, encoding="rgb8", step=3 * width)
    # Assigning to `data` would check every byte in Python.
    message.data.frombytes(np.ascontiguousarray(pixels).data.cast("B"))
    return message


def description_message(description: Description) -> msg.SimDescription:
    """Convert the description of a sim's features, tasks and fps to a message for the `description` topic."""
    return messages.description_message(description, _build)


def episode_message(episode: Episode) -> msg.Episode:
    """Convert a finished episode to its message for the `episode` topic."""
    return messages.episode_message(episode, _build)


def observation_message(observation: Observation, frame_of: Callable[[str], str] = optical_frame) -> msg.Observation:
    """Convert an observation to its message. `frame_of` maps a camera's feature name to its frame id."""
    now, stamp_ns = observation.time_step, observation.stamp_ns
    return msg.Observation(
        header=Header(stamp=stamp(stamp_ns)),
        episode_id=observation.episode_id,
        key=key_message(observation.key, _build),
        step=observation.step,
        task=now.task,
        vectors=[msg.NamedVector(name=name, values=_packed_floats(values)) for name, values in now.vectors.items()],
        images=[
            msg.NamedImage(name=name, image=image_message(frame_of(name), x, stamp_ns))
            for name, x in now.images.items()
        ],
        action=_packed_floats(observation.action),
        applied_action=_packed_floats(now.applied_action),
        reward=now.reward,
        terminated=now.terminated,
        truncated=now.truncated,
        is_success=now.is_success,
        metrics=metric_messages(now.metrics, _build),
        action_due=observation.action_due,
    )


def chunk_message(chunk: Chunk) -> msg.ActionChunk:
    """Convert a chunk of actions to its message for the `action` topic."""
    return msg.ActionChunk(**{**vars(chunk), "actions": _packed_floats(chunk.actions)})


def chunk_record(message: msg.ActionChunk) -> Chunk:
    """Convert a message from the `action` topic to a chunk of actions."""
    return Chunk(**{**{f.name: getattr(message, f.name) for f in fields(Chunk)}, "actions": floats(message.actions)})


def progress_message(progress: Progress) -> msg.Progress:
    """Convert a recorder's progress report to its message for the `progress` topic."""
    return msg.Progress(**vars(progress))


def progress_record(message: msg.Progress) -> Progress:
    """Convert a message from the `progress` topic to a recorder's progress report."""
    return same_fields(Progress, message)


def request_message(request: ResetRequest) -> ResetEpisode.Request:
    """Convert a reset request to the request message of the `reset` service."""
    converted = {"key": key_message(request.key, _build), "previous_actions": _packed_floats(request.previous_actions)}
    return ResetEpisode.Request(**{**vars(request), **converted})


def request_record(message: ResetEpisode.Request) -> ResetRequest:
    """Convert a request message of the `reset` service to a `ResetRequest`."""
    key = same_fields(EpisodeKey, message.key)
    recorders, previous_actions = tuple(message.recorders), floats(message.previous_actions)
    given = message.request_id, message.max_steps, message.images
    return ResetRequest(key, *given, recorders, previous_actions, message.last_frame, message.trial, message.paced)


def encode(topic: str, message: Message) -> RawMessage:
    """Serialize one of this package's messages for a bag, stamped with the wall clock as `ros2 bag record` does."""
    return RawMessage(topic, OUR_TYPES + type(message).__name__, time.time_ns(), serialize_message(message))
