"""Protects an evaluation's output folder, so that earlier results and other programs' files are never overwritten."""

from pathlib import Path

from ..core.errors import UsageError
from ..core.system.files import CSV, JOURNAL, RERUNS, RESULT_FILES, cell_files
from ..core.system.reading import MOST_JSON_BYTES, read_line

# Byte strings that identify each file as this package's. Every release writes them, and lerobot-eval does not.
_MARKS = {
    JOURNAL: [b'"protocol": {"n_episodes"'],
    "eval_info.json": [b'"steps":'],
    "metrics.json": [b'"comparable_with_lockstep":'],
    # Reports that earlier versions wrote have no generator tag, but all of them have this heading.
    "report.html": [b'<meta name="generator" content="lerobot_sim_ros">', b"<h2>Where the time went</h2>"],
    CSV: [b"benchmark,agent,condition,latency_ms,inference,"],
}


def has_episodes(folder: Path) -> bool:
    """Return whether the folder's `journal.jsonl` holds any episode, even a partly written one."""
    if not (folder / JOURNAL).is_file():
        return False
    with (folder / JOURNAL).open("rb") as lines:
        read_line(lines)
        return bool(lines.read(1))


def refuse_overwriting(folder: Path, resume: bool) -> None:
    """Raise a UsageError if an evaluation would overwrite results in this folder, other than by resuming them.

    An earlier run that finished no episode has no results. A new run may replace its `journal.jsonl`, its bag and its
    `reruns.jsonl`.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--output_dir={folder} is a file, not a folder.")
    refuse_foreign_results(folder)
    if has_episodes(folder):
        if not resume:
            advice = "Add --resume=true to finish that run, or choose another --output_dir."
            raise UsageError(f"{folder} already holds results. {advice}")
        return
    replaceable = {JOURNAL, RERUNS, "bag"} if (folder / JOURNAL).is_file() else set()
    if in_the_way := [path for path in [*_results(folder), *folder.glob("bag")] if path.name not in replaceable]:
        raise UsageError(f"{folder} already holds results ({in_the_way[0].name}). Choose another --output_dir.")


def refuse_foreign_results(folder: Path) -> None:
    """Raise a UsageError if another program wrote a file in this folder that an evaluation would overwrite."""
    for path in _results(folder):
        if path.name in _MARKS and not _is_ours(path):
            raise UsageError(
                f"{folder} already holds results of another program: {path.relative_to(folder)}. "
                "Move that file, or choose another --output_dir."
            )


def _results(folder: Path) -> list[Path]:
    return [folder / name for name in RESULT_FILES if (folder / name).exists()] + cell_files(folder)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        content = file.read(min(path.stat().st_size, MOST_JSON_BYTES))
    return any(mark in content for mark in _MARKS[path.name])
