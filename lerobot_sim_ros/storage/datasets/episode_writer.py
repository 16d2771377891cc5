"""Writes one episode as a LeRobot dataset of its own, which appears whole or not at all."""

import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import av
import datasets
import numpy as np
from lerobot.datasets import LeRobotDataset

from ...core.episode.description import Description
from ...core.episode.records import Observation, Outcome
from ...core.errors import RunError, explain
from ...core.run.spec import DatasetSpec
from ...core.settings import Json
from ...core.system.files import publish
from ...core.system.privacy import without_paths
from .layout import (
    APPLIED_ACTION,
    DRAFTS,
    PARTS,
    STAGING,
    Entry,
    Index,
    dataset_features,
    schema,
    short_hash,
    video_encoder,
)
from .rows import read_episodes

os.environ.setdefault("SVT_LOG", "1")  # errors only: the encoder prints 20 lines for every video
av.logging.set_libav_level(av.logging.ERROR)


class EpisodeWriter:
    """Frame t is observation t with the action applied to it, and so is known only from observation t + 1."""

    def __init__(self, options: DatasetSpec, description: Description) -> None:
        self._options, self._description = options, description
        self._has_action_noise = description.has_action_noise
        self._staging = options.folder / STAGING
        self._draft = self._staging / DRAFTS / uuid.uuid4().hex
        with self._reporting():
            self._dataset = LeRobotDataset.create(
                options.repo_id,
                int(description.fps),
                dataset_features(description, options.video),
                root=self._draft,
                robot_type=description.robot_type,
                use_videos=options.video,
                rgb_encoder=video_encoder(options),
                video_backend="pyav",  # nothing is decoded, and looking for another prints a warning
                streaming_encoding=True,
                encoder_drop_on_full=False,
                encoder_threads=options.encoder_threads or None,
            )
        self._held: Json | None = None  # the newest frame: only the next call tells if it is the last
        self.latest: Observation | None = None
        self.success = False

    def add(self, observation: Observation) -> None:
        """Observations must come in order, from step 0, each with its images."""
        if self._held is not None:
            with self._reporting():
                self._dataset.add_frame(self._held)
        if self.latest is not None:
            before, after = self.latest.time_step, observation.time_step
            self._held = {
                **before.arrays(self._description.features),
                "action": observation.action,
                "next.reward": np.array([after.reward], np.float32),
                "next.success": np.array([after.is_success]),
                "next.done": np.array([False]),
                "task": self._options.single_task or before.task,
            }
            if self._has_action_noise:
                self._held[APPLIED_ACTION] = after.applied_action if after.applied_action.size else observation.action
            self.success |= after.is_success
        self.latest = observation

    def save(self, outcome: Outcome, name: str | None = None, order: list[int] | None = None) -> None:
        """Durable on return. By default an episode is named, and ordered, by its key: the first one wins."""
        assert self.latest is not None and self._held is not None
        key, stored = self.latest.key, without_paths(self._description.to_json())  # a dataset gets uploaded
        name = name or short_hash(key)
        order = order or [key.episode_index, self._description.tasks.index(key.task)]
        datasets.disable_progress_bars()  # lerobot turns them on again whenever it reads a dataset
        with self._reporting():
            self._dataset.add_frame({**self._held, "next.done": np.array([True])})
            self._dataset.save_episode()
            self._dataset.finalize()
            shared = schema(self._description, self._options)
            (rows,) = read_episodes(self._draft, shared["features"])
            origin = rows.fingerprint, self.latest.episode_id, without_paths(self._description.agents.get(key.agent))
            entry = Entry(name, key, outcome, self.success, short_hash(stored), order, 0, *origin)
            Index(shared, [entry], {entry.description: stored}).write(self._draft)
            if not (self._staging / PARTS / name).exists():
                publish(self._draft, self._staging / PARTS / name)
        shutil.rmtree(self._draft, ignore_errors=True)

    def abandon(self) -> None:
        """Throw the episode away."""
        logging.disable(logging.ERROR)  # lerobot reports the frames that it throws away
        with suppress(Exception):  # whatever broke the episode may break this too, and the draft goes anyway
            self._dataset.clear_episode_buffer()
            self._dataset.finalize()
        logging.disable(logging.NOTSET)
        shutil.rmtree(self._draft, ignore_errors=True)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """A full disk comes from lerobot as any of several exceptions, by which library met it."""
        try:
            yield
        except Exception as error:
            self.abandon()
            folder = self._options.folder
            raise RunError(f"Cannot write to {folder}: {explain(error)}\nEvery saved episode is kept.") from error
