"""Compares a benchmark with the dataset that a checkpoint was trained on, where that is still on this machine."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lerobot.utils.constants import HF_LEROBOT_HOME, HF_LEROBOT_HUB_CACHE

from ...core.episode.components import JOINT_SUFFIX
from ...core.episode.description import Description
from ...core.settings import Json
from ...core.system.reading import read_json

# lerobot's copies of LIBERO's demonstrations say 10 fps, but hold every step of 20 Hz.
MISLABELLED_FPS = dict.fromkeys(("libero", "libero_plus", "robocerebra"), 10.0)


def training_info(checkpoint: Path) -> Json:
    """Return the `meta/info.json` of the checkpoint's training dataset. It is empty if that cannot be found."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        dataset = read_json(checkpoint / "train_config.json")["dataset"]
        for root in _possible_roots(dataset, checkpoint):
            for path in (root / (dataset.get("subfolder") or "") / "meta/info.json", root / "meta/info.json"):
                if path.is_file():
                    return dict(read_json(path))
    return {}


def _possible_roots(dataset: Json, checkpoint: Path) -> Iterator[Path]:
    if root := dataset.get("root"):
        # A relative path starts where training was started, which is usually above its output.
        yield from (start / Path(root).expanduser() for start in (*checkpoint.parents, Path.cwd()))
    yield HF_LEROBOT_HOME / dataset["repo_id"]
    yield from sorted(
        Path(HF_LEROBOT_HUB_CACHE, f"datasets--{dataset['repo_id'].replace('/', '--')}").glob("snapshots/*")
    )


def order_problem(description: Description, info: Json, rename_map: Mapping[str, str]) -> str:
    """Find a state or an action with a component that the training data has at another index."""
    for feature in (description.action, *description.features):
        stored = info.get("features", {})
        names = (stored.get(feature.name) or stored.get(rename_map.get(feature.name)) or {}).get("names") or []
        if isinstance(names, dict):  # as in {"motors": [...]}
            names = [name for group in names.values() if isinstance(group, list) for name in group]
        trained, ours = ([str(name).removesuffix(JOINT_SUFFIX) for name in each] for each in (names, feature.names))
        is_moved = any(old != new and old in ours for old, new in zip(trained, ours, strict=False))
        if is_moved and len(trained) == len(ours) and not feature.is_image:
            return (
                f"The checkpoint's training data has {feature.name} in the order {', '.join(map(str, names))}, but "
                f"{description.benchmark} has {', '.join(feature.names)}. One joint's values would go to another."
            )
    return ""


def rate_problem(description: Description, info: Json) -> str:
    """Find training data of another fps, whose motions would be played too fast or too slowly."""
    fps, true_rates = info.get("fps"), (description.fps, MISLABELLED_FPS.get(description.benchmark, 0.0))
    if not isinstance(fps, int | float) or fps <= 0 or any(math.isclose(fps, x, rel_tol=0.02) for x in true_rates):
        return ""
    return (
        f"The checkpoint's training data has {fps:g} fps, but {description.benchmark} runs at {description.fps:g}, so "
        f"its motions would be played at {description.fps / fps:.2g} times their speed. Train at the benchmark's fps."
    )
