"""Compares a benchmark with a checkpoint's training dataset, if that dataset is still on this machine."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from lerobot.utils.constants import HF_LEROBOT_HOME, HF_LEROBOT_HUB_CACHE

from ...core.episode.components import JOINT_SUFFIX
from ...core.episode.description import Description
from ...core.settings import Json
from ...core.system.reading import read_json

# lerobot's copies of LIBERO's demonstrations declare 10 fps, but contain every step of the 20 Hz simulation.
MISLABELLED_FPS = dict.fromkeys(("libero", "libero_plus", "robocerebra"), 10.0)


def training_info(checkpoint: Path) -> Json:
    """Return the `meta/info.json` of the checkpoint's training dataset, or an empty dict if it cannot be found."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        dataset = read_json(checkpoint / "train_config.json")["dataset"]
        for root in _possible_roots(dataset, checkpoint):
            for path in (root / (dataset.get("subfolder") or "") / "meta/info.json", root / "meta/info.json"):
                if path.is_file():
                    return dict(read_json(path))
    return {}


def _possible_roots(dataset: Json, checkpoint: Path) -> Iterator[Path]:
    if root := dataset.get("root"):
        # A relative path starts in the working folder of training, which is usually a parent of the checkpoint.
        yield from (start / Path(root).expanduser() for start in (*checkpoint.parents, Path.cwd()))
    yield HF_LEROBOT_HOME / dataset["repo_id"]
    cache = Path(HF_LEROBOT_HUB_CACHE, f"datasets--{dataset['repo_id'].replace('/', '--')}")
    yield from sorted(cache.glob("snapshots/*"))


def order_problem(description: Description, info: Json, rename_map: Mapping[str, str]) -> str:
    """Return an error message if the training data and the sim list their joints in a different order, or else "".

    This checks the components of both the state and the action. `info` is the training dataset's `meta/info.json`.
    """
    for feature in (description.action, *description.features):
        stored = info.get("features", {})
        names = (stored.get(feature.name) or stored.get(rename_map.get(feature.name)) or {}).get("names") or []
        if isinstance(names, dict):  # An example is {"motors": [...]}.
            names = [name for group in names.values() if isinstance(group, list) for name in group]
        trained, ours = ([str(name).removesuffix(JOINT_SUFFIX) for name in each] for each in (names, feature.names))
        is_moved = any(old != new and old in ours for old, new in zip(trained, ours, strict=False))
        if is_moved and len(trained) == len(ours) and not feature.is_image:
            return (
                f"The checkpoint's training data has {feature.name} in the order {', '.join(map(str, names))}, but "
                f"{description.benchmark} has {', '.join(feature.names)}. The joints would be mixed up."
            )
    return ""


def rate_problem(description: Description, info: Json) -> str:
    """Return an error message if the training data has a different fps than the benchmark, or else "".

    The policy's motions would then be played too fast or too slowly.
    """
    fps, true_rates = info.get("fps"), (description.fps, MISLABELLED_FPS.get(description.benchmark, 0.0))
    if not isinstance(fps, int | float) or fps <= 0 or any(math.isclose(fps, x, rel_tol=0.02) for x in true_rates):
        return ""
    return (
        f"The checkpoint's training data has {fps:g} fps, but {description.benchmark} runs at {description.fps:g}, so "
        f"its motions would be played at {description.fps / fps:.2g} times their speed. Train at the benchmark's fps."
    )
