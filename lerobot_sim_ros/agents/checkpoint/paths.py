"""The checkpoints that `--policy.path` names: one, a list, or all of a training run."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...core.errors import UsageError
from ...core.system.reading import parse_yaml

MOST_CHECKPOINTS = 100
MODEL = "pretrained_model"  # lerobot-train writes OUT/checkpoints/STEP/pretrained_model


def checkpoint_paths(text: str) -> dict[str, bool]:
    """Return the folders and Hub ids, each with whether it was found in a training run.

    They are in the order given, and a training run's by step. Links to one folder count once.
    """
    paths: dict[str, tuple[str, bool]] = {}
    for entry in _entries(text):
        for path in _checkpoints_in(entry):
            is_found = Path(os.path.expanduser(entry)) not in (Path(path).expanduser(), Path(path).parent)
            paths.setdefault(os.path.realpath(os.path.expanduser(path)), (path, is_found))
    if len(paths) > MOST_CHECKPOINTS:
        raise UsageError(f"--policy.path names {len(paths)} checkpoints, but a run takes {MOST_CHECKPOINTS} at most.")
    return dict(paths.values())


def short_names(paths: Sequence[str]) -> list[str]:
    """The fewest parts of the paths that tell all of them apart, and of those the last. One alone needs no name."""
    if len(paths) == 1:
        return [""]
    whole = [Path(os.path.abspath(x) if os.path.isdir(x) else x).parts for x in map(os.path.expanduser, paths)]
    parts = [each[:-1] if each[-1] == MODEL else each for each in whole]
    depth = max(map(len, parts))
    for length in range(1, depth + 1):
        for skipped in range(depth - length + 1):
            names = ["/".join(each[::-1][skipped : skipped + length][::-1]).lstrip("/") for each in parts]
            if all(names) and len(set(names)) == len(names):
                return names
    return [f"{each[-1]}_{number}" for number, each in enumerate(whole, start=1)]


def training_runs(folders: Sequence[Path]) -> list[str]:
    """For each checkpoint's folder, a name for the training run that it would be part of. Empty if all share one."""
    runs = [str(folder.parent.parent) for folder in folders]
    names = dict(zip(dict.fromkeys(runs), short_names(list(dict.fromkeys(runs))), strict=True))
    return [names[run] for run in runs]


def training_step(folder: Path) -> int | None:
    """Of a checkpoint's folder that is no link. None unless it lies where lerobot-train put it."""
    return int(folder.parent.name) if folder.name == MODEL and folder.parent.name.isdecimal() else None


def with_steps(paths: Mapping[str, bool], steps: Iterable[int]) -> dict[str, bool]:
    """Add the folders of these steps, which training may have deleted, if the paths are all of one training run."""
    by_step = {training_step(Path(path)) or 0: path for path in paths}
    if not all(paths.values()) or len({Path(path).parent.parent for path in paths}) > 1 or len(by_step) < len(paths):
        return dict(paths)
    folder = Path(next(iter(paths))).parent
    by_step = {step: str(folder.with_name(str(step).zfill(len(folder.name))) / MODEL) for step in steps} | by_step
    return {by_step[step]: True for step in sorted(by_step)}


def _entries(text: str) -> list[str]:
    if not (text.startswith("[") or "," in text) or os.path.isdir(os.path.expanduser(text)):
        return [text]
    bracketed = text if text.startswith("[") else f"[{text}]"
    try:
        entries = parse_yaml(bracketed, keeps_text=lambda _: True)  # 000100 is a name, and no number
    except ValueError:
        entries = None
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, str) and entry for entry in entries):
        raise UsageError(f"--policy.path={text} is not a list such as [A,B]. Quote a path that has a comma or bracket.")
    return entries


def _checkpoints_in(entry: str) -> list[str]:
    folder = Path(os.path.expanduser(entry))
    if not os.path.isdir(folder) or (folder / "config.json").exists():
        return [entry]
    found = [*folder.glob(MODEL)] or [*folder.glob(f"checkpoints/*/{MODEL}")] or [*folder.glob(f"[0-9]*/{MODEL}")]
    if not found:
        return [entry]
    numbered = [path for path in found if training_step(path) is not None]  # `last` is one of these, or a copy
    return [str(path) for path in sorted(numbered or found, key=lambda path: (training_step(path) or 0, path))]
