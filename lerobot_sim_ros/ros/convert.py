"""Records to messages and back, and the same for the serialised messages of a bag."""

import json
import time
from array import array
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from .. import msg
from ..bags.storage import OUR_TYPES, RawMessage
from ..conventions import camera_name
from ..records import (
    Chunk,
    Description,
    Effort,
    Episode,
    EpisodeKey,
    Feature,
    Floats,
    Frame,
    Image,
    Observation,
    Outcome,
    Progress,
    ResetRequest,
)
from ..srv import ResetEpisode

_DESCRIPTION_SCALARS = (
    *("format_version", "instance_id", "run_id", "benchmark", "semantics", "robot_type", "fps", "control_mode"),
    *("max_episode_steps", "mode", "keyed", "privileged"),
)


def _packed(values: Any) -> array[float]:
    return array("f", np.asarray(values, np.float32).tobytes())


def _floats(values: Any) -> Floats:
    return np.array(values, np.float32)


def _same_fields[T](record_class: type[T], message: Any) -> T:
    return record_class(**{f.name: getattr(message, f.name) for f in fields(record_class)})  # type: ignore[arg-type]


def stamp(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)


def nanoseconds(time: Time) -> int:
    return int(time.sec * 10**9 + time.nanosec)


def optical_frame(key: str) -> str:
    return f"{camera_name(key)}_optical_frame"


def image_message(key: str, pixels: Image, stamp_ns: int) -> ImageMessage:
    height, width, _ = pixels.shape
    header = Header(stamp=stamp(stamp_ns), frame_id=optical_frame(key))
    message = ImageMessage(header=header, height=height, width=width, encoding="rgb8", step=3 * width)
    message.data.frombytes(np.ascontiguousarray(pixels).data.cast("B"))  # assigning checks every byte in Python
    return message


def _pixels(message: ImageMessage) -> Image:
    return np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)


def _key_message(key: EpisodeKey) -> Any:
    return msg.EpisodeKey(**{**vars(key), "latency_ms": float(key.latency_ms)})


def _metric_messages(metrics: Mapping[str, float]) -> list[Any]:
    return [msg.Metric(name=name, value=value) for name, value in metrics.items()]


def description_message(description: Description) -> Any:
    def feature(item: Feature) -> Any:
        return msg.Feature(name=item.name, dtype=item.dtype, shape=list(item.shape), names=list(item.names))

    return msg.SimDescription(
        **{name: getattr(description, name) for name in _DESCRIPTION_SCALARS},
        features=[feature(item) for item in description.features],
        action=feature(description.action),
        action_low=_packed(description.action_low),
        action_high=_packed(description.action_high),
        suites=[
            msg.Suite(name=name, task_ids=task_ids, chained_task_ids=description.chained.get(name, []))
            for name, task_ids in description.suites.items()
        ],
        settings_json=json.dumps(description.settings),
        versions_json=json.dumps(description.versions),
    )


def description_record(message: Any) -> Description:
    def feature(item: Any) -> Feature:
        return Feature(item.name, item.dtype, tuple(item.shape), tuple(item.names))

    return Description(
        **{name: getattr(message, name) for name in _DESCRIPTION_SCALARS},
        features=tuple(map(feature, message.features)),
        action=feature(message.action),
        action_low=tuple(message.action_low),
        action_high=tuple(message.action_high),
        suites={suite.name: list(suite.task_ids) for suite in message.suites},
        chained={suite.name: list(suite.chained_task_ids) for suite in message.suites if suite.chained_task_ids},
        settings=dict(json.loads(message.settings_json)),
        versions=dict(json.loads(message.versions_json)),
    )


def observation_message(observation: Observation) -> Any:
    frame, stamp_ns = observation.frame, observation.stamp_ns
    return msg.Observation(
        header=Header(stamp=stamp(stamp_ns)),
        episode_id=observation.episode_id,
        key=_key_message(observation.key),
        step=observation.step,
        task=frame.task,
        vectors=[msg.NamedVector(name=name, values=_packed(values)) for name, values in frame.vectors.items()],
        images=[msg.NamedImage(name=name, image=image_message(name, x, stamp_ns)) for name, x in frame.images.items()],
        action=_packed(observation.action),
        reward=frame.reward,
        terminated=frame.terminated,
        truncated=frame.truncated,
        is_success=frame.is_success,
        metrics=_metric_messages(frame.metrics),
        action_due=observation.action_due,
    )


def observation_record(message: Any) -> Observation:
    frame = Frame(
        {vector.name: _floats(vector.values) for vector in message.vectors},
        {named.name: _pixels(named.image) for named in message.images},
        message.task,
        message.reward,
        message.terminated,
        message.truncated,
        message.is_success,
        {metric.name: metric.value for metric in message.metrics},
    )
    key, stamp_ns = _same_fields(EpisodeKey, message.key), nanoseconds(message.header.stamp)
    action = _floats(message.action)
    return Observation(message.episode_id, key, message.step, frame, action, message.action_due, stamp_ns)


def chunk_message(chunk: Chunk) -> Any:
    return msg.ActionChunk(**{**vars(chunk), "actions": _packed(chunk.actions)})


def chunk_record(message: Any) -> Chunk:
    return Chunk(**{**{f.name: getattr(message, f.name) for f in fields(Chunk)}, "actions": _floats(message.actions)})


def episode_message(episode: Episode) -> Any:
    return msg.Episode(
        episode_id=episode.episode_id,
        key=_key_message(episode.key),
        task=episode.task,
        outcome=str(episode.outcome),
        error=episode.error,
        actions=_packed(episode.actions),
        rewards=_packed(episode.rewards),
        successes=episode.successes.tolist(),
        digests=array("Q", episode.digests.tobytes()),
        metrics=_metric_messages(episode.metrics),
        inference_ms=_packed(episode.inference_ms),
        **asdict(episode.effort),
    )


def episode_record(message: Any) -> Episode:
    return Episode(
        message.episode_id,
        _same_fields(EpisodeKey, message.key),
        Outcome(message.outcome),
        message.task,
        message.error,
        actions=_floats(message.actions),
        rewards=_floats(message.rewards),
        successes=np.array(message.successes, np.bool_),
        digests=np.array(message.digests, np.uint64),
        metrics={metric.name: metric.value for metric in message.metrics},
        inference_ms=_floats(message.inference_ms),
        effort=_same_fields(Effort, message),
    )


def progress_message(progress: Progress) -> Any:
    return msg.Progress(**vars(progress))


def progress_record(message: Any) -> Progress:
    return _same_fields(Progress, message)


def request_message(request: ResetRequest) -> Any:
    converted = {"key": _key_message(request.key), "previous_actions": _packed(request.previous_actions)}
    return ResetEpisode.Request(**{**vars(request), **converted})


def request_record(message: Any) -> ResetRequest:
    key = _same_fields(EpisodeKey, message.key)
    recorders, previous_actions = tuple(message.recorders), _floats(message.previous_actions)
    return ResetRequest(key, message.request_id, message.max_steps, message.images, recorders, previous_actions)


_DECODERS: dict[str, Callable[[Any], object]] = {
    "SimDescription": description_record,
    "Observation": observation_record,
    "Episode": episode_record,
}


def encode(topic: str, message: Any) -> RawMessage:
    """For a bag, stamped with the wall clock as `ros2 bag record` does."""
    return RawMessage(topic, OUR_TYPES + type(message).__name__, time.time_ns(), serialize_message(message))


def decode(raw: RawMessage) -> object:
    """The record in a bag's message, or None for a kind that replay does not need."""
    name = raw.type.removeprefix(OUR_TYPES)
    return _DECODERS[name](deserialize_message(raw.data, getattr(msg, name))) if name in _DECODERS else None
