"""Writes one episode as a separate LeRobot dataset, which appears on disk either complete or not at all."""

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

os.environ.setdefault("SVT_LOG", "1")  # Log errors only. Otherwise the encoder prints 20 lines for every video.
av.logging.set_libav_level(av.logging.ERROR)


class EpisodeWriter:
    """Writes the observations of one episode as a single-episode LeRobot dataset.

    Frame t holds observation t and the action that followed it, so it is complete only when observation t + 1 arrives.
    """

    def __init__(self, options: DatasetSpec, description: Description) -> None:
        self._options, self._description = options, description
        self._has_action_noise = description.has_action_noise
        self._staging = options.folder / STAGING
        self._draft = self._staging / DRAFTS / uuid.uuid4().hex
        with self._abandon_on_error():
            self._dataset = LeRobotDataset.create(
                options.repo_id,
                int(description.fps),
                dataset_features(description, options.video),
                root=self._draft,
                robot_type=description.robot_type,
                use_videos=options.video,
                rgb_encoder=video_encoder(options),
                video_backend="pyav",  # Nothing is decoded, and looking for another backend prints a warning.
                streaming_encoding=True,
                encoder_drop_on_full=False,
                encoder_threads=options.encoder_threads or None,
            )
        # The newest frame, held back until it is known whether it is the episode's last.
        self._frame: Json | None = None
        self.latest: Observation | None = None
        self.success = False

    def add(self, observation: Observation) -> None:
        """Add the episode's next observation. Observations must come in order from step 0, each with its images."""
        if self._frame is not None:
            with self._abandon_on_error():
                self._dataset.add_frame(self._frame)
        if self.latest is not None:
            before, after = self.latest.time_step, observation.time_step
            self._frame = {
                **before.arrays(self._description.features),
                "action": observation.action,
                "next.reward": np.array([after.reward], np.float32),
                "next.success": np.array([after.is_success]),
                "next.done": np.array([False]),
                "task": self._options.single_task or before.task,
            }
            if self._has_action_noise:
                self._frame[APPLIED_ACTION] = after.applied_action if after.applied_action.size else observation.action
            self.success |= after.is_success
        self.latest = observation

    def save(self, outcome: Outcome, name: str | None = None, order: list[int] | None = None) -> None:
        """Finish the episode and store it on disk, ready to be merged into the dataset.

        By default, its `name` and its merge `order` are derived from its episode key. If an episode of that name is
        already saved, the earlier episode is kept.
        """
        assert self.latest is not None and self._frame is not None
        # Local paths are removed, because datasets get uploaded.
        key, stored = self.latest.key, without_paths(self._description.to_json())
        name = name or short_hash(key)
        order = order or [key.episode_index, self._description.tasks.index(key.task)]
        datasets.disable_progress_bars()  # lerobot turns them on again whenever it reads a dataset.
        with self._abandon_on_error():
            self._dataset.add_frame({**self._frame, "next.done": np.array([True])})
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
        """Discard the episode and delete its unfinished files."""
        logging.disable(logging.ERROR)  # lerobot would log the frames that it discards.
        with suppress(Exception):  # The earlier failure may recur here, and the draft is deleted anyway.
            self._dataset.clear_episode_buffer()
            self._dataset.finalize()
        logging.disable(logging.NOTSET)
        shutil.rmtree(self._draft, ignore_errors=True)

    @contextmanager
    def _abandon_on_error(self) -> Iterator[None]:
        """Discard the episode and raise a RunError if the enclosed block raises any exception.

        A full disk surfaces as one of several exception types, depending on which of lerobot's libraries hits it.
        """
        try:
            yield
        except Exception as error:
            self.abandon()
            folder = self._options.folder
            raise RunError(f"Cannot write to {folder}: {explain(error)}\nEvery saved episode is kept.") from error
