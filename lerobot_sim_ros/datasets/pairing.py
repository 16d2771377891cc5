"""Pairs stored keys with a dataset's episodes by their content, whatever lerobot's tools have done to it since."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import UsageError
from .layout import INDEX, Entry, Index
from .rows import INFO, read_episodes, read_info


def paired_index(root: Path) -> Index:
    """Its `episodes` are those that the dataset has, each with its present number. Others' keys are in `removed`."""
    if (root / INDEX).exists():
        index = _with_fingerprints(Index.read(root), root)
        return _paired(index, [rows.fingerprint for rows in read_episodes(root, index.schema["features"])])
    if not (root / INFO).exists():
        raise UsageError(f"{root} is not a LeRobot dataset: it has no {INFO}.")
    if index_of_originals := _from_originals(root):
        return index_of_originals
    raise UsageError(
        f"{root} has no {INDEX}, so its episodes have no keys. Either lerobot_sim_ros did not record it, or it was "
        "edited: lerobot-edit-dataset leaves that file out. Then put the original beside it, or copy that file over."
    )


def _from_originals(root: Path) -> Index | None:
    """lerobot's editor writes beside the original, or for a split one folder deeper, and copies no file of ours."""
    root = root.resolve()
    features, fingerprints, found = read_info(root)["features"], list[str](), None
    for folder in root.parents[:2]:
        for path in [*folder.glob(INDEX), *sorted(folder.glob(f"*/{INDEX}"))]:
            with suppress(UsageError, OSError):  # a neighbour that cannot be read is no original
                index = Index.read(path.parents[1])
                if not index.schema["features"].keys() <= features.keys() or (found and found.schema != index.schema):
                    continue
                index = _with_fingerprints(index, path.parents[1])
                if found is None:
                    fingerprints = [rows.fingerprint for rows in read_episodes(root, index.schema["features"])]
                if set(fingerprints) & {entry.fingerprint for entry in index.episodes}:
                    found = found or Index(index.schema)
                    known = {(entry.key, entry.fingerprint) for entry in found.episodes}
                    new = [entry for entry in index.episodes if (entry.key, entry.fingerprint) not in known]
                    # Their numbers in the original say nothing about this dataset.
                    found.extend(replace(index, episodes=[replace(entry, episode_index=-1) for entry in new]))
    return found and _paired(found, fingerprints)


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
