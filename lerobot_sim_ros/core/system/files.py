"""Writes files so that a killed process leaves none half written, and finds the files that ship with the package."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..errors import UsageError

JOURNAL, RERUNS, CSV = "journal.jsonl", "reruns.jsonl", "episodes.csv"
# The files that an evaluation writes into its folder.
RESULT_FILES = (JOURNAL, RERUNS, "eval_info.json", "metrics.json", "report.html", "task_descriptions.json", CSV)


def shipped(relative: str) -> Path:
    """Return the path of a file under `config/` or `msg/`, in the checkout or in the installed share folder."""
    package = Path(__file__).parents[2]
    roots = [package.parent, *(parent / "share" / package.name for parent in package.parents)]
    return next(root for root in roots if (root / "package.xml").is_file()) / relative


def cell_files(folder: Path) -> list[Path]:
    """Return the `eval_info.json` files in the subfolders of an evaluation's output folder.

    Each holds the score of one combination of agent, condition, inference type and latency.
    """
    return [*folder.glob("latency_*ms/eval_info.json"), *folder.glob("cells/*/eval_info.json")]


def file_name(text: str) -> str:
    """Make text safe to use in a file name: replace special characters with `_`, and keep the last 80 bytes."""
    return re.sub(r"[^\w+-]", "_", text).encode()[-80:].decode(errors="ignore")


def numbered(path: Path) -> Iterator[Path]:
    """Yield `name.ext`, `name_2.ext`, `name_3.ext` and so on, so that the caller can pick an unused file name."""
    yield path
    yield from (path.with_stem(f"{path.stem}_{number}") for number in count(2))


def sync(path: Path) -> None:
    """Force a file's content, or a folder's entries, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(draft: Path, path: Path) -> None:
    """Move a finished file or folder from `draft` to `path` atomically, and flush it to the disk."""
    if draft.is_dir():
        for part in draft.rglob("*"):
            sync(part)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and move it to `path` atomically if the block raises no exception."""
    draft = path.with_name(f".draft-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 text file atomically, so that it appears complete or not at all."""
    with drafted(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    """Write a JSON file atomically, so that it appears complete or not at all."""
    write_text(path, json.dumps(content, indent=2) + "\n")


def lock_folder(folder: Path) -> int:
    """Lock a folder against other runs, until this process ends or closes the returned file descriptor."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UsageError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    return descriptor
