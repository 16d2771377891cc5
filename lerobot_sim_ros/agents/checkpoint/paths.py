"""Expands `--policy.path` into checkpoints. It may name one checkpoint, a list, or a complete training run."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...core.errors import UsageError
from ...core.system.reading import parse_yaml

MOST_CHECKPOINTS = 100
MODEL = "pretrained_model"  # lerobot-train writes OUT/checkpoints/STEP/pretrained_model.


def checkpoint_paths(text: str) -> dict[str, bool]:
    """Return the checkpoint folders and Hub ids that the value of `--policy.path` names, as the keys of a dict.

    The dict's value is True for a checkpoint that was found by searching a training run's folder, and False for one
    that the user named directly. The user's order is kept, and a training run's checkpoints are sorted by step. A
    folder is listed only once, even if several symbolic links lead to it.
    """
    paths: dict[str, tuple[str, bool]] = {}
    for entry in _entries(text):
        for path in _checkpoints_in(entry):
            is_found = Path(os.path.expanduser(entry)) not in (Path(path).expanduser(), Path(path).parent)
            paths.setdefault(os.path.realpath(os.path.expanduser(path)), (path, is_found))
    if len(paths) > MOST_CHECKPOINTS:
        raise UsageError(f"--policy.path names {len(paths)} checkpoints, but the limit is {MOST_CHECKPOINTS}.")
    return dict(paths.values())


def short_names(paths: Sequence[str]) -> list[str]:
    """Return a short, unique name for each checkpoint path. If there is only one path, its name is "".

    A name is the shortest sequence of folder names that tells the paths apart, preferably from the end of the path. For
    example, `out/a/100` and `out/b/100` are named `a` and `b`.
    """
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
    """Return the name of each checkpoint folder's training run. The names are empty if all are from the same run."""
    runs = [str(folder.parent.parent) for folder in folders]
    names = dict(zip(dict.fromkeys(runs), short_names(list(dict.fromkeys(runs))), strict=True))
    return [names[run] for run in runs]


def training_step(folder: Path) -> int | None:
    """Return the training step in a path such as `checkpoints/STEP/pretrained_model`, or None for any other path.

    Symbolic links are not resolved.
    """
    return int(folder.parent.name) if folder.name == MODEL and folder.parent.name.isdecimal() else None


def with_steps(paths: Mapping[str, bool], steps: Iterable[int]) -> dict[str, bool]:
    """Return `paths` with the checkpoint folders of the given training steps added, even if those were deleted.

    Nothing is added unless all of `paths` were found in the same training run.
    """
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
        entries = parse_yaml(bracketed, keeps_text=lambda _: True)  # 000100 is a folder name, not a number.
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
    # `last` is a link to a numbered checkpoint, or a copy of one.
    numbered = [path for path in found if training_step(path) is not None]
    return [str(path) for path in sorted(numbered or found, key=lambda path: (training_step(path) or 0, path))]
