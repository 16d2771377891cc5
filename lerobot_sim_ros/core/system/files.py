"""Files that survive a kill, and the files that ship with the package."""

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
    """A path under `config/` or `msg/`: in the checkout, or in the install prefix's share folder."""
    package = Path(__file__).parents[2]
    roots = [package.parent, *(parent / "share" / package.name for parent in package.parents)]
    return next(root for root in roots if (root / "package.xml").is_file()) / relative


def cell_files(folder: Path) -> list[Path]:
    """The `eval_info.json` of each cell that an evaluation's folder has beside its own."""
    return [*folder.glob("latency_*ms/eval_info.json"), *folder.glob("cells/*/eval_info.json")]


def file_name(text: str) -> str:
    """Users' text as part of one: 80 bytes at most, and nothing that a shell or another system would mind."""
    return re.sub(r"[^\w+-]", "_", text).encode()[-80:].decode(errors="ignore")


def numbered(path: Path) -> Iterator[Path]:
    """`name.ext`, `name_2.ext` and so on, to find one that nobody else has."""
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
    """Move a finished file or folder into place, so that it appears whole or not at all."""
    if draft.is_dir():
        for part in draft.rglob("*"):
            sync(part)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield a name to write to, and publish it as `path` if nothing is raised."""
    draft = path.with_name(f".draft-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        publish(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """UTF-8. The file appears whole or not at all."""
    with drafted(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: object) -> None:
    """The file appears whole or not at all."""
    write_text(path, json.dumps(content, indent=2) + "\n")


def lock_folder(folder: Path) -> int:
    """Take a folder for this process until it ends or closes the returned descriptor."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UsageError(f"Another run is writing to {folder}. Wait for it, or choose another folder.") from None
    return descriptor
