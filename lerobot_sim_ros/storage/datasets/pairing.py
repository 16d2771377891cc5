"""Finds the task and seed of each episode in a dataset, even after lerobot's tools have edited the dataset.

Episodes are recognised by a hash of their content, which is stored with their task and seed.
"""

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
    """Read the index that lists each episode's task and seed, and update it for any edits to the dataset.

    Entries are matched to episodes by content hash. In the result, `episodes` has the entries that are still in the
    dataset, with their current episode numbers, and `removed` has the rest. Episodes that the dataset's own index lacks
    are looked up in the indexes of nearby datasets.
    """
    index = _with_fingerprints(Index.read(root), root) if (root / INDEX).exists() else None
    if index is None and not (root / INFO).exists():
        raise UsageError(f"{root} is not a LeRobot dataset: it has no {INFO}.")
    fingerprints = _fingerprints(root, index) if index else []
    read_with = None  # Until an index is found, this holds the features from which `fingerprints` were computed.
    for path, dataset in _indexes_nearby(root):
        if index and set(fingerprints) <= {entry.fingerprint for entry in index.episodes}:
            break
        with suppress(UsageError, OSError):  # Skip a neighbouring dataset that cannot be read.
            other = Index.read_file(path)
            if index is None and read_with != other.schema["features"]:
                fingerprints, read_with = _fingerprints(root, other), other.schema["features"]
            if index is None or index.schema == other.schema:
                index = _with_keys_of(index, _with_fingerprints(other, dataset), fingerprints)
    if index is None:
        raise UsageError(
            f"{root} has no {INDEX}, which lists each episode's task and seed, and no dataset next to it has the same "
            "episodes. Either lerobot_sim_ros did not record it, or it was edited: lerobot-edit-dataset leaves that "
            "file out. Move the dataset next to its original. That cannot help if the edit changed the episodes' data "
            "or removed a feature."
        )
    return _paired(index, fingerprints)


def keep_spare_copy(root: Path, index: Index) -> None:
    """Save a backup of the dataset's index of episode keys next to the dataset.

    `lerobot-edit-dataset` does not copy the index, and a second in-place edit deletes the original dataset.
    """
    if index.episodes:
        with suppress(OSError):  # The dataset's parent folder may not be writable.
            index.write_file(root.parent / SPARE_COPIES / f"{root.name}-{index.episodes[0].fingerprint}.json")


def _indexes_nearby(root: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the path of each nearby index file that may describe this dataset's episodes, with its dataset's root.

    `lerobot-edit-dataset` writes its output next to the original, or one folder deeper for a split.
    """
    for folder in root.resolve().parents[:2]:
        for path in [*folder.glob(INDEX), *sorted(folder.glob(f"*/{INDEX}"))]:
            yield path, path.parents[1]
        for path in sorted(folder.glob(f"{SPARE_COPIES}/[!.]*.json")):
            yield path, root  # A backup is never of format 1, so its own dataset is not needed.


def _with_keys_of(index: Index | None, other: Index, fingerprints: list[str]) -> Index | None:
    """Add the entries of the `other` dataset's index to `index`, if at least one of them fills a gap.

    A gap is an episode whose content hash is in `fingerprints`, but for which `index` has no entry.
    """
    known = {entry.fingerprint for entry in index.episodes} if index else set()
    # The episode numbers of the original dataset do not apply to this dataset.
    new = [replace(entry, episode_index=-1) for entry in other.episodes if entry.fingerprint not in known]
    if {entry.fingerprint for entry in new} & set(fingerprints):
        index = index or Index(other.schema)
        index.extend(replace(other, episodes=new))
    return index


def _fingerprints(root: Path, index: Index) -> list[str]:
    return [rows.fingerprint for rows in read_episodes(root, index.schema["features"])]


def _with_fingerprints(index: Index, root: Path) -> Index:
    """Add content hashes to an index of format 1, which identifies its episodes only by position.

    In format 1, entry i describes episode i. That still holds if lerobot has only appended episodes, which always
    starts a new data file. Raises a UsageError if the dataset was edited in another way.
    """
    if not index.is_format_1:
        return index
    episodes = [(rows.file, rows.fingerprint) for rows in read_episodes(root, index.schema["features"])]
    count = len(index.episodes)
    if len(episodes) < count or (len(episodes) > count > 0 and episodes[count][0] == episodes[count - 1][0]):
        raise UsageError(
            f"{root} was edited: it has {len(episodes)} episodes and {count} keys of format 1 in {INDEX}, which can no "
            "longer be matched to the episodes. lerobot can still read the dataset. Record further episodes into "
            "another --dataset.root."
        )
    entries = [replace(entry, episode_index=i, fingerprint=episodes[i][1]) for i, entry in enumerate(index.episodes)]
    return replace(index, episodes=entries)


def _paired(index: Index, fingerprints: list[str]) -> Index:
    """Renumber the index's entries to match the dataset, whose episodes have the content hashes `fingerprints`.

    Entries that match no episode are moved to the index's `removed` list.
    """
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
            places = []  # These episodes differ only in their images, so it is unknown which of them remain.
        present += [replace(entry, episode_index=number) for entry, number in zip(alike, places, strict=False)]
        removed += alike[len(places) :]
    return replace(index, episodes=sorted(present, key=lambda entry: entry.episode_index), removed=removed)
