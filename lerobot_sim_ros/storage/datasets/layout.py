"""Defines a recorded dataset's features, its index of episodes, and its folder layout during a recording."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey, Outcome
from ...core.errors import UsageError
from ...core.run.spec import DatasetSpec
from ...core.settings import Json
from ...core.system.files import write_json
from ...core.system.reading import read_json

if TYPE_CHECKING:
    from lerobot.configs.video import RGBEncoderConfig

DATASET_FORMAT = 5
APPLIED_ACTION = "applied_action"  # lerobot would train on any feature whose name starts with "action".
INDEX = "meta/sim_episodes.json"
NOTICE = "UNFINISHED.txt"
STAGING = ".recording"  # The folder of an unfinished recording. It contains the subfolders below.
DRAFTS, PARTS, SKIPPED, MERGED = "drafts", "parts", "skipped", "merged"


def video_encoder(dataset: DatasetSpec) -> "RGBEncoderConfig":
    """Return lerobot's video encoder settings, with the `--dataset.rgb_encoder.*` flags applied."""
    from lerobot.configs.video import RGBEncoderConfig

    from ...core.lerobot_configs import decode_config

    return decode_config(RGBEncoderConfig, "dataset.rgb_encoder", dataset.rgb_encoder)


def dataset_features(description: Description, video: bool) -> dict[str, Json]:
    """Return the LeRobot feature definitions for a dataset that is recorded from this simulator.

    They use the benchmark's own feature names, so that a policy trained on the dataset needs no rename map.
    """
    features: dict[str, Json] = {}
    for feature in (description.action, *description.features):
        dtype = ("video" if video else "image") if feature.is_image else feature.dtype
        names = ["height", "width", "channels"] if feature.is_image else list(feature.names) or None
        features[feature.name] = {"dtype": dtype, "shape": feature.shape, "names": names}
    if description.has_action_noise:
        features[APPLIED_ACTION] = dict(features[description.action.name])
    for name, dtype in (("next.reward", "float32"), ("next.success", "bool"), ("next.done", "bool")):
        features[name] = {"dtype": dtype, "shape": (1,), "names": None}
    return features


def schema(description: Description, options: DatasetSpec) -> Json:
    """Return the properties that all episodes of one dataset must share, such as the fps and the features."""
    if description.fps != int(description.fps):
        raise UsageError(f"A LeRobot dataset needs a whole number of frames per second, not {description.fps:g}.")
    encoder = video_encoder(options)
    return {
        "robot_type": description.robot_type,
        "fps": int(description.fps),
        "control_mode": description.control_mode,
        "features": dataset_features(description, options.video),
        "video": [encoder.vcodec, encoder.pix_fmt] if options.video else None,
    }


def short_hash(*parts: object) -> str:
    """Hash the arguments into 20 hexadecimal digits, for use as a file name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Entry:
    """Describes how one episode of a dataset was produced: its task, seed, outcome, simulator and agent."""

    name: str  # A unique name, which keeps the episode from being saved twice.
    key: EpisodeKey
    outcome: Outcome
    success: bool
    description: str  # The name of the episode's sim description in `Index.descriptions`.
    order: list[int]  # The sort key by which new episodes are merged.
    # Format 1 has none of the following fields.
    episode_index: int = -1  # The episode's number in the dataset when this entry was written.
    fingerprint: str = ""  # A hash of the episode's data, which finds it after the dataset was edited.
    episode_id: str = ""  # The same id that the episode has in a bag.
    agent: Json | None = None  # The identity of the agent that chose the actions.

    def to_json(self) -> Json:
        """Return the entry in the form that `meta/sim_episodes.json` stores."""
        return {**vars(self), "key": self.key.to_json()}


@dataclass
class Index:
    """Holds the content of `meta/sim_episodes.json`, which says how each episode of a dataset was produced.

    The dataset may have been edited since. `pairing.paired_index` matches the entries to its current episodes.
    """

    schema: Json
    episodes: list[Entry] = field(default_factory=list)
    descriptions: dict[str, Json] = field(default_factory=dict)
    skipped: list[EpisodeKey] = field(default_factory=list)  # Episodes that ran but were not kept. A resume skips them.
    # Episodes that another program deleted or changed. A resume skips them too.
    removed: list[Entry] = field(default_factory=list)

    @property
    def is_format_1(self) -> bool:
        """Return whether the index has the oldest format, which identifies episodes by position instead of by hash."""
        return any(not entry.fingerprint for entry in self.episodes)

    def description(self, name: str) -> Description:
        """Return the description of a sim that recorded episodes, given its name in `Entry.description`."""
        return Description.from_json(self.descriptions[name])

    @classmethod
    def read(cls, dataset: Path) -> Self:
        """Read the index of the dataset in this folder."""
        return cls.read_file(dataset / INDEX)

    @classmethod
    def read_file(cls, path: Path) -> Self:
        """Read an index file. Raises a UsageError if the file is damaged or comes from a newer release."""
        try:
            content = read_json(path)
            if (version := content["format_version"]) > DATASET_FORMAT:
                raise UsageError(f"{path} has format {version}, from a newer lerobot_sim_ros. Upgrade to read it.")
            episodes, removed = (
                list(map(_entry, stored)) for stored in (content["episodes"], content.get("removed", []))
            )
            skipped = [EpisodeKey(**key) for key in content["skipped"]]
            return cls(content["schema"], episodes, content["descriptions"], skipped, removed)
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged: {error!r}") from error

    def write(self, dataset: Path) -> None:
        """Write the index into the dataset in this folder."""
        self.write_file(dataset / INDEX)

    def write_file(self, path: Path) -> None:
        """Write the index to a file atomically, in the current format."""
        content = {
            **vars(self),
            "episodes": [entry.to_json() for entry in self.episodes],
            "skipped": [key.to_json() for key in self.skipped],
            "removed": [entry.to_json() for entry in self.removed],
        }
        write_json(path, {"format_version": DATASET_FORMAT, **content})

    def extend(self, other: "Index", offset: int = 0) -> None:
        """Append all entries of another index, adding `offset` to the numbers of its episodes."""
        self.episodes += [replace(entry, episode_index=entry.episode_index + offset) for entry in other.episodes]
        self.removed += other.removed
        self.descriptions.update(other.descriptions)
        self.skipped += other.skipped


def _entry(stored: Json) -> Entry:
    return Entry(**{**stored, "key": EpisodeKey(**stored["key"]), "outcome": Outcome(stored["outcome"])})


def latest_description(folder: Path) -> Description | None:
    """Return the `Description` of the sim that the latest recording in this folder used.

    The recording does not have to be finished. The result is None if the folder has no saved episode.
    """
    for dataset in (*folder.glob(f"{STAGING}/{PARTS}/*"), folder / STAGING / MERGED, folder):
        if (dataset / INDEX).exists() and (index := Index.read(dataset)).episodes:
            return index.description(index.episodes[-1].description)
    return None


def refuse_overwriting(folder: Path, resume: bool) -> None:
    """Raise a UsageError if a recording cannot use this folder, or would overwrite its content.

    An existing dataset is accepted with `resume`. A recording that has not saved an episode yet may always be replaced.
    """
    if pattern := re.search(r"[*?[]|::", str(folder)):
        raise UsageError(
            f"lerobot cannot open a dataset in {folder}: it takes '{pattern[0]}' for part of a pattern or a URL. "
            "Choose another --dataset.root. A recording that is there already can be moved, and then resumed."
        )
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"{nearest} is not a folder that can be written to. Choose another --dataset.root.")
    if nearest != folder:
        return
    staged = any(folder.glob(f"{STAGING}/{PARTS}/*")) or (folder / STAGING / MERGED).exists()
    if staged or (folder / INDEX).exists() or (folder / "meta/info.json").exists():
        if not resume:
            state = f"an unfinished recording (see its {NOTICE})" if (folder / NOTICE).exists() else "a dataset"
            raise UsageError(f"{folder} already holds {state}. Add --resume=true, or choose another --dataset.root.")
    elif {path.name.removeprefix(".draft-") for path in folder.iterdir()} - {STAGING, NOTICE}:
        raise UsageError(f"{folder} holds files that lerobot_sim_ros did not record. Choose another --dataset.root.")
