"""Converts episode records to and from ROS messages. It works with the message classes of rclpy and of `rosbags`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..system.reading import parse_json
from .description import Description, Feature, Renderer
from .records import Episode, EpisodeKey, EpisodeStats, Floats, Observation, Outcome, TimeStep

# An object with the fields of a file in msg/. The classes of rclpy and `rosbags` share no base class.
type Message = Any
# Creates a message from its type name and its fields. Each numeric sequence is passed as a NumPy array.
type Build = Callable[..., Message]

_DESCRIPTION_SCALARS = (
    *("format_version", "instance_id", "run_id", "benchmark", "semantics", "robot_type", "fps", "control_mode"),
    *("max_episode_steps", "mode", "keyed", "privileged"),
)


def floats(values: object) -> Floats:
    """Copy values into a new float32 array, which stays valid after their message is freed."""
    return np.array(values, np.float32)


def same_fields[T](record_class: type[T], message: Message) -> T:
    """Build a dataclass by copying each of its fields from the message's field of the same name."""
    return record_class(**{f.name: getattr(message, f.name) for f in fields(record_class)})  # type: ignore[arg-type]


def nanoseconds(time: Message) -> int:
    """Convert a `builtin_interfaces` Time or Duration message to nanoseconds."""
    return int(time.sec * 10**9 + time.nanosec)


def key_message(key: EpisodeKey, build: Build) -> Message:
    """Convert an episode key to an `EpisodeKey` message."""
    return build("EpisodeKey", **{**vars(key), "latency_ms": float(key.latency_ms)})


def metric_messages(metrics: Mapping[str, float], build: Build) -> list[Message]:
    """Convert a dict of metrics to a list of `Metric` messages."""
    return [build("Metric", name=name, value=value) for name, value in metrics.items()]


def description_message(description: Description, build: Build) -> Message:
    """Convert a sim's description to a `SimDescription` message."""

    def feature(item: Feature) -> Message:
        shape = np.array(item.shape, np.uint32)
        return build("Feature", name=item.name, dtype=item.dtype, shape=shape, names=list(item.names))

    def suite(name: str, task_ids: list[int]) -> Message:
        chained = np.array(description.chained.get(name, []), np.int32)
        return build("Suite", name=name, task_ids=np.array(task_ids, np.int32), chained_task_ids=chained)

    runtime_facts = {"renderer": asdict(description.renderer), "newest_source": description.newest_source}
    return build(
        "SimDescription",
        **{name: getattr(description, name) for name in _DESCRIPTION_SCALARS},
        features=[feature(item) for item in description.features],
        action=feature(description.action),
        action_low=floats(description.action_low),
        action_high=floats(description.action_high),
        suites=[suite(name, task_ids) for name, task_ids in description.suites.items()],
        settings_json=json.dumps(description.stored_settings() | runtime_facts),
        versions_json=json.dumps(description.versions),
    )


def description_record(message: Message) -> Description:
    """Convert a `SimDescription` message to a `Description`."""

    def feature(item: Message) -> Feature:
        return Feature(item.name, item.dtype, tuple(item.shape.tolist()), tuple(item.names))

    settings = dict(parse_json(message.settings_json))
    return Description(
        **{name: getattr(message, name) for name in _DESCRIPTION_SCALARS},
        features=tuple(map(feature, message.features)),
        action=feature(message.action),
        action_low=tuple(message.action_low.tolist()),
        action_high=tuple(message.action_high.tolist()),
        suites={suite.name: suite.task_ids.tolist() for suite in message.suites},
        chained={suite.name: ids for suite in message.suites if (ids := suite.chained_task_ids.tolist())},
        **Description.fields_from_settings(settings),
        renderer=Renderer(**settings.get("renderer", {})),
        newest_source=settings.get("newest_source", ""),
        versions=dict(parse_json(message.versions_json)),
    )


def episode_message(episode: Episode, build: Build) -> Message:
    """Convert an episode record to an `Episode` message."""
    return build(
        "Episode",
        episode_id=episode.episode_id,
        key=key_message(episode.key, build),
        task=episode.task,
        outcome=str(episode.outcome),
        error=episode.error,
        actions=episode.actions,
        rewards=episode.rewards,
        inferred_at=episode.inferred_at,
        successes=episode.successes,
        digests=episode.digests,
        metrics=metric_messages(episode.metrics, build),
        inference_ms=episode.inference_ms,
        caveats=list(episode.caveats),
        last_frame=np.frombuffer(episode.last_frame, np.uint8),
        **asdict(episode.stats),
    )


def episode_record(message: Message) -> Episode:
    """Convert an `Episode` message to an episode record."""
    return Episode(
        message.episode_id,
        same_fields(EpisodeKey, message.key),
        Outcome(message.outcome),
        message.task,
        message.error,
        actions=floats(message.actions),
        rewards=floats(message.rewards),
        successes=np.array(message.successes, np.bool_),
        digests=np.array(message.digests, np.uint64),
        metrics={metric.name: metric.value for metric in message.metrics},
        inference_ms=floats(message.inference_ms),
        stats=same_fields(EpisodeStats, message),
        caveats=tuple(message.caveats),
        last_frame=bytes(message.last_frame),
        inferred_at=np.array(message.inferred_at, np.int32),
    )


def observation_record(message: Message) -> Observation:
    """Convert an `Observation` message to a record. The record's images share the message's memory."""
    images = {
        named.name: np.frombuffer(named.image.data, np.uint8).reshape(named.image.height, named.image.width, 3)
        for named in message.images
    }
    time_step = TimeStep(
        {vector.name: floats(vector.values) for vector in message.vectors},
        images,
        message.task,
        message.reward,
        message.terminated,
        message.truncated,
        message.is_success,
        {metric.name: metric.value for metric in message.metrics},
        applied_action=floats(message.applied_action),
    )
    key, stamp_ns = same_fields(EpisodeKey, message.key), nanoseconds(message.header.stamp)
    action = floats(message.action)
    return Observation(message.episode_id, key, message.step, time_step, action, message.action_due, stamp_ns)
