"""Tests the dataset settings on two dummy episodes, so that a storage problem shows before a real episode runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from lerobot.datasets.feature_utils import features_equal_for_merge

from ...core.differences import differences
from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Observation, Outcome, TimeStep
from ...core.errors import UsageError, explain
from ...core.run.spec import DatasetSpec
from .episode_writer import EpisodeWriter
from .layout import PARTS, STAGING, Index, schema
from .merging import merge, missing_videos, scratch_folder
from .rows import read_info


def rehearse(options: DatasetSpec, description: Description, finished: Path | None) -> None:
    """Write, merge and read two dummy episodes, and raise a UsageError if they cannot be stored.

    `finished` is the existing dataset to which episodes will be added, if any. The dummy episodes must fit it too.
    """
    if finished and (missing := missing_videos(finished)):
        raise UsageError(f"{missing[0]} is missing, so its dataset cannot be extended. Put that file back.")
    images = {camera.name: np.zeros(camera.shape, np.uint8) for camera in description.cameras}
    vectors = {f.name: np.zeros(f.shape, np.float32).ravel() for f in description.features if not f.is_image}
    time_step, action = TimeStep(vectors, images, "rehearsal"), np.zeros(description.width, np.float32)
    index, parts = Index(schema(description, options)), []
    with scratch_folder(None) as scratch:
        trial = replace(options, root=str(scratch / "trial"))
        (trial.folder / STAGING / PARTS).mkdir(parents=True)
        try:
            for steps in (1, 2):
                writer, key = EpisodeWriter(trial, description), EpisodeKey(*description.tasks[0], 0, 0)
                for step in range(steps + 1):
                    writer.add(Observation("", key, step, time_step, action))
                writer.save(Outcome.CAPPED, str(steps))
                parts.append(trial.folder / STAGING / PARTS / str(steps))
                index.extend(Index.read(parts[-1]), len(parts) - 1)
            features = read_info(merge(options.repo_id, None, parts, index, scratch))["features"]
        except Exception as error:
            shapes = ", ".join(f"{f.name} {f.dtype} {f.shape}" for f in description.features)
            raise UsageError(
                f"lerobot cannot store these observations with these --dataset.* flags: {shapes}\n"
                f"{explain(error.__cause__ or error)}\nTry another video codec, or --dataset.video=false."
            ) from error
    if finished and not features_equal_for_merge(present := read_info(finished)["features"], features):
        sides = "the dataset", "a new episode"
        changed = differences(sorted(present), sorted(features), sides, "features") or differences(
            present, features, sides
        )
        raise UsageError(f"{finished} was edited, and new episodes no longer fit it:\n  " + "\n  ".join(changed))
