"""Computes `meta/stats.json` for a merged dataset.

lerobot's own merge is not used for this, because it takes each quantile from the most extreme episode.
"""

from pathlib import Path
from typing import Any

import numpy as np
from lerobot.datasets.compute_stats import aggregate_feature_stats
from numpy.typing import NDArray

from ...core.system.files import write_json
from .rows import data_files, episode_files, read_columns, read_info, read_table

QUANTILES = {"q01": 0.01, "q10": 0.10, "q50": 0.50, "q90": 0.90, "q99": 0.99}
NAMES = ("min", "max", "mean", "std", "count", *QUANTILES)
GRID = 2048  # The number of points at which the episodes' distributions are summed.

type Statistics = dict[str, NDArray[Any]]


def write_statistics(root: Path) -> None:
    """Recompute the dataset's feature statistics from its content, and write them to `meta/stats.json`."""
    statistics = {}
    for name, feature in read_info(root)["features"].items():
        if len(feature["shape"]) > 1:
            statistics[name] = _of_episodes(root, name)
        elif feature["dtype"] not in ("string", "language"):
            statistics[name] = _of_rows(root, name)
    content = {name: {key: x.tolist() for key, x in values.items()} for name, values in statistics.items() if values}
    write_json(root / "meta/stats.json", content)


def _of_rows(root: Path, name: str) -> Statistics:
    """Compute one feature's exact statistics from all frames. Only that feature is loaded into memory."""
    values = np.concatenate([read_columns(file, [name])[name] for file in data_files(root)]).astype(np.float64)
    spread = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0), "std": values.std(0)}
    quantiles = np.quantile(values, list(QUANTILES.values()), axis=0)
    return {**spread, "count": np.array([len(values)]), **dict(zip(QUANTILES, quantiles, strict=True))}


def _of_episodes(root: Path, name: str) -> Statistics:
    """Estimate the statistics of an image or other large feature by combining the statistics of each episode."""
    episodes: list[Statistics] = []
    for file in episode_files(root):
        rows = read_table(file, [f"stats/{name}/{key}" for key in NAMES]).to_pylist()
        episodes += [{key: np.array(row[f"stats/{name}/{key}"]) for key in NAMES} for row in rows if any(row.values())]
    if not episodes:
        return {}
    total = aggregate_feature_stats(episodes)
    # Each episode's values are assumed to be uniformly distributed between its known quantiles.
    knots = np.sort([[episode[key].ravel() for key in ("min", *QUANTILES, "max")] for episode in episodes], axis=1)
    shares, weights = [0.0, *QUANTILES.values(), 1.0], [episode["count"][0] for episode in episodes]
    quantiles = []
    for channel in np.moveaxis(knots, 2, 0):
        grid = np.linspace(channel.min(), channel.max(), GRID)
        below = sum(weight * np.interp(grid, own, shares) for own, weight in zip(channel, weights, strict=True))
        quantiles.append(grid[np.searchsorted(below / sum(weights), shares[1:-1])])
    for key, values in zip(QUANTILES, np.transpose(quantiles), strict=True):
        total[key] = values.reshape(total["mean"].shape)
    return dict(total)
