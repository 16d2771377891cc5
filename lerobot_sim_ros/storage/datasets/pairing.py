"""Pairs stored keys with a dataset's episodes by their content, whatever lerobot's tools have done to it since."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.errors import UsageError
from .layout import INDEX, Entry, Index
from .rows import INFO, read_episodes

SPARE_COPIES = ".sim_episodes"


def paired_index(root: Path) -> Index:
    """Its `episodes` are those that the dataset has, each with its present number. Others' keys are in `removed`."""
    index = _with_fingerprints(Index.read(root), root) if (root / INDEX).exists() else None
    if index is None and not (root / INFO).exists():
        raise UsageError(f"{root} is not a LeRobot dataset: it has no {INFO}.")
    fingerprints = _fingerprints(root, index) if index else []
    read_with = None  # until there is an index: the features by which the fingerprints were taken
    for path, dataset in _indexes_nearby(root):
        if index and set(fingerprints) <= {entry.fingerprint for entry in index.episodes}:
            break
        with suppress(UsageError, OSError):  # a neighbour that cannot be read is no original
            other = Index.read_file(path)
            if index is None and read_with != other.schema["features"]:
                fingerprints, read_with = _fingerprints(root, other), other.schema["features"]
            if index is None or index.schema == other.schema:
                index = _with_keys_of(index, _with_fingerprints(other, dataset), fingerprints)
    if index is None:
        raise UsageError(
            f"{root} has no {INDEX}, and no recording beside it has its episodes. Either lerobot_sim_ros did not "
            "record it, or it was edited: lerobot-edit-dataset leaves that file out. Put the dataset beside its "
            "original. If the edit changed the episodes' rows or removed a feature, their keys cannot be found."
        )
    return _paired(index, fingerprints)


def keep_spare_copy(root: Path, index: Index) -> None:
    """Beside the dataset, where it outlasts lerobot's editor, whose second edit in place deletes the original."""
    if index.episodes:
        with suppress(OSError):  # the folder around a dataset need not be ours to write to
            index.write_file(root.parent / SPARE_COPIES / f"{root.name}-{index.episodes[0].fingerprint}.json")


def _indexes_nearby(root: Path) -> Iterator[tuple[Path, Path]]:
    """Each with its dataset. lerobot's editor writes beside the original, or for a split one folder deeper."""
    for folder in root.resolve().parents[:2]:
        for path in [*folder.glob(INDEX), *sorted(folder.glob(f"*/{INDEX}"))]:
            yield path, path.parents[1]
        for path in sorted(folder.glob(f"{SPARE_COPIES}/[!.]*.json")):
            yield path, root  # never of format 1, so it needs no dataset


def _with_keys_of(index: Index | None, other: Index, fingerprints: list[str]) -> Index | None:
    """Adds the other's keys if it has an episode of these that has none yet."""
    known = {entry.fingerprint for entry in index.episodes} if index else set()
    # Their numbers in the original say nothing about this dataset.
    new = [replace(entry, episode_index=-1) for entry in other.episodes if entry.fingerprint not in known]
    if {entry.fingerprint for entry in new} & set(fingerprints):
        index = index or Index(other.schema)
        index.extend(replace(other, episodes=new))
    return index


def _fingerprints(root: Path, index: Index) -> list[str]:
    return [rows.fingerprint for rows in read_episodes(root, index.schema["features"])]


def _with_fingerprints(index: Index, root: Path) -> Index:
    """In format 1, entry i is episode i. That still holds if lerobot only appended, which starts a new file."""
    if not index.is_format_1:
        return index
    episodes = [(rows.file, rows.fingerprint) for rows in read_episodes(root, index.schema["features"])]
    count = len(index.episodes)
    if len(episodes) < count or (len(episodes) > count > 0 and episodes[count][0] == episodes[count - 1][0]):
        raise UsageError(
            f"{root} was edited: it has {len(episodes)} episodes and {count} keys of format 1, which do not say whose "
            "they are. lerobot still reads it. Record further episodes into another --dataset.root."
        )
    entries = [replace(entry, episode_index=i, fingerprint=episodes[i][1]) for i, entry in enumerate(index.episodes)]
    return replace(index, episodes=entries)


def _paired(index: Index, fingerprints: list[str]) -> Index:
    numbers: dict[str, list[int]] = defaultdict(list)
    for number, fingerprint in enumerate(fingerprints):
        numbers[fingerprint].append(number)
    entries: dict[str, list[Entry]] = defaultdict(list)
    for entry in index.episodes:
        entries[entry.fingerprint].append(entry)
    present, removed = [], list(index.removed)
    for fingerprint, alike in entries.items():
        places = numbers[fingerprint]
        if len(places) < len(alike) and len({entry.key for entry in alike}) > 1:
            places = []  # they differ in their pictures alone, so there is no telling which ones are left
        present += [replace(entry, episode_index=number) for entry, number in zip(alike, places, strict=False)]
        removed += alike[len(places) :]
    return replace(index, episodes=sorted(present, key=lambda entry: entry.episode_index), removed=removed)
