"""What a recorded dataset holds, and where things lie while it is being recorded."""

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
APPLIED_ACTION = "applied_action"  # lerobot would train on any feature whose name starts with "action"
INDEX = "meta/sim_episodes.json"
NOTICE = "UNFINISHED.txt"
STAGING = ".recording"  # holds the following
DRAFTS, PARTS, SKIPPED, MERGED = "drafts", "parts", "skipped", "merged"


def video_encoder(dataset: DatasetSpec) -> "RGBEncoderConfig":
    """lerobot's encoder settings, under the `--dataset.rgb_encoder.*` flags."""
    from lerobot.configs.video import RGBEncoderConfig

    from ...core.lerobot_configs import decode_config

    return decode_config(RGBEncoderConfig, "dataset.rgb_encoder", dataset.rgb_encoder)


def dataset_features(description: Description, video: bool) -> dict[str, Json]:
    """Under the benchmark's own keys, so that a policy trained here is scored with no rename map."""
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
    """What all episodes of one dataset must share."""
    if description.fps != int(description.fps):
        raise UsageError(f"A LeRobot dataset needs a whole number of frames a second, not {description.fps:g}.")
    encoder = video_encoder(options)
    return {
        "robot_type": description.robot_type,
        "fps": int(description.fps),
        "control_mode": description.control_mode,
        "features": dataset_features(description, options.video),
        "video": [encoder.vcodec, encoder.pix_fmt] if options.video else None,
    }


def short_hash(*parts: object) -> str:
    """Twenty hexadecimal digits, for a file's name."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Entry:
    """How one episode of the dataset came about."""

    name: str  # an episode is saved once under this name
    key: EpisodeKey
    outcome: Outcome
    success: bool
    description: str  # its simulator, in Index.descriptions
    order: list[int]  # new episodes are merged in this order
    # Format 1 has none of the following.
    episode_index: int = -1  # in the dataset, when this was written
    fingerprint: str = ""  # of its rows, by which it is found wherever it has moved
    episode_id: str = ""  # as in a bag
    agent: Json | None = None  # who drove

    def to_json(self) -> Json:
        """As it is stored."""
        return {**vars(self), "key": self.key.to_json()}


@dataclass
class Index:
    """`meta/sim_episodes.json`. `pairing.paired_index` says which of the dataset's episodes each entry is now."""

    schema: Json
    episodes: list[Entry] = field(default_factory=list)
    descriptions: dict[str, Json] = field(default_factory=dict)
    skipped: list[EpisodeKey] = field(default_factory=list)  # run and not wanted; a resume leaves them out
    removed: list[Entry] = field(default_factory=list)  # deleted or changed by another program; left out likewise

    @property
    def is_format_1(self) -> bool:
        """Whether its entries lack fingerprints, and so go by their position."""
        return any(not entry.fingerprint for entry in self.episodes)

    def description(self, name: str) -> Description:
        """Return the description of a sim that recorded episodes, by the name that their entries give it."""
        return Description.from_json(self.descriptions[name])

    @classmethod
    def read(cls, dataset: Path) -> Self:
        """From a dataset's root."""
        return cls.read_file(dataset / INDEX)

    @classmethod
    def read_file(cls, path: Path) -> Self:
        """Raises a UsageError if it is damaged or from a newer release."""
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
        """Into a dataset's root."""
        self.write_file(dataset / INDEX)

    def write_file(self, path: Path) -> None:
        """In today's format, whole or not at all."""
        content = {
            **vars(self),
            "episodes": [entry.to_json() for entry in self.episodes],
            "skipped": [key.to_json() for key in self.skipped],
            "removed": [entry.to_json() for entry in self.removed],
        }
        write_json(path, {"format_version": DATASET_FORMAT, **content})

    def extend(self, other: "Index", offset: int = 0) -> None:
        """`offset` is the number that the other's episode 0 gets."""
        self.episodes += [replace(entry, episode_index=entry.episode_index + offset) for entry in other.episodes]
        self.removed += other.removed
        self.descriptions.update(other.descriptions)
        self.skipped += other.skipped


def _entry(stored: Json) -> Entry:
    return Entry(**{**stored, "key": EpisodeKey(**stored["key"]), "outcome": Outcome(stored["outcome"])})


def latest_description(folder: Path) -> Description | None:
    """The simulator of an episode that the folder's latest recording saved, finished or not."""
    for dataset in (*folder.glob(f"{STAGING}/{PARTS}/*"), folder / STAGING / MERGED, folder):
        if (dataset / INDEX).exists() and (index := Index.read(dataset)).episodes:
            return index.description(index.episodes[-1].description)
    return None


def refuse_overwriting(folder: Path, resume: bool) -> None:
    """Also refuses a folder in which no dataset can live. One with no episode yet holds nothing to protect."""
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
