"""Manages a dataset's folder, so that only one recording writes to it and a killed recording can always resume.

Saved episodes are kept in `.recording/parts`. `finish` merges them and any existing dataset into a draft, and verifies
the draft. Renaming the draft to `.recording/merged` commits the merge. Every later step is safe to repeat.
"""

import json
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ...core.differences import differences
from ...core.episode.description import Description
from ...core.episode.records import EpisodeKey
from ...core.errors import RunError, UsageError, explain
from ...core.run.spec import DatasetSpec
from ...core.system.files import lock_folder, numbered, publish, sync, write_json, write_text
from . import layout
from .layout import Index

# lerobot does not open a dataset without meta/, so that folder is removed first and installed last.
CONTENT = ("data", "videos", "meta")
# Matches the files in those folders that a merge rewrites. Any other file belongs to the user.
REWRITTEN = re.compile(
    r"(data|meta/episodes)/chunk-\d+/file-\d+\.parquet|videos/[^/]+/chunk-\d+/file-\d+\.mp4"
    r"|meta/(info\.json|stats\.json|tasks\.parquet|sim_episodes\.json)"
)


class DatasetFolder:
    """Locks a dataset's folder during a recording, and merges the saved episodes into the dataset at the end.

    It refuses settings under which new episodes would not fit the episodes that the folder already has.
    """

    def __init__(self, options: DatasetSpec, description: Description, resume: bool, command: str) -> None:
        """Lock and check the folder. `command` is the command that finishes the recording if it is interrupted."""
        self.options, self.root = options, options.folder
        self._staging = self.root / layout.STAGING
        self._schema = layout.schema(description, options)
        layout.refuse_overwriting(self.root, resume)
        self.root.mkdir(parents=True, exist_ok=True)
        self._lock = lock_folder(self.root)
        try:
            self._open(description, resume)
        except BaseException:
            os.close(self._lock)
            raise
        shutil.rmtree(self._staging / layout.DRAFTS, ignore_errors=True)
        for name in (layout.DRAFTS, layout.PARTS, layout.SKIPPED):
            (self._staging / name).mkdir(parents=True, exist_ok=True)
        notice = f"This recording is not finished. Every saved episode is kept in {layout.STAGING}. To finish it:"
        write_text(self.root / layout.NOTICE, f"{notice}\n\n{command}\n")

    def _open(self, description: Description, resume: bool) -> None:
        from .pairing import paired_index
        from .rehearsal import rehearse
        from .rows import INFO, read_episodes, read_info

        layout.refuse_overwriting(self.root, resume)  # Check again, now that the lock keeps other runs out.
        self._install_merged()
        self._finished, self._finished_count = Index(self._schema), 0
        if (self.root / INFO).exists() or (self.root / layout.INDEX).exists():
            self._finished, self._finished_count = paired_index(self.root), read_info(self.root)["total_episodes"]
        self.keyless: set[str] = set()  # The fingerprints of the episodes whose episode key is unknown.
        if len(self._finished.episodes) < self._finished_count:
            self.keyless = {rows.fingerprint for rows in read_episodes(self.root, self._finished.schema["features"])}
            self.keyless -= {entry.fingerprint for entry in self._finished.episodes}
        for index in (self._finished, *(index for _, index in self._parts()[:1])):
            if changed := differences(index.schema, self._schema, ("the dataset", "this command")):
                raise UsageError(f"{self.root} was recorded with different settings:\n  " + "\n  ".join(changed))
        rehearse(self.options, description, self.root if self._finished_count else None)

    def index(self) -> Index:
        """Return an index of all saved, skipped and removed episodes.

        Saved episodes have the numbers that they will have in the finished dataset.
        """
        combined = Index(self._schema)
        combined.extend(self._finished)
        for number, (_, index) in enumerate(self._parts(), start=self._finished_count):
            combined.extend(index, number)
        marks = (self._staging / layout.SKIPPED).glob("[!.]*")
        combined.skipped = sorted({*combined.skipped, *(EpisodeKey(**json.loads(mark.read_bytes())) for mark in marks)})
        # The removed episodes' old numbers mean nothing once episodes are added.
        combined.removed = [replace(entry, episode_index=-1) for entry in combined.removed]
        return combined

    def count(self) -> int:
        """Return the number of saved episodes, including any that another program added to the dataset."""
        return self._finished_count + len(self._parts())

    def skip(self, key: EpisodeKey) -> None:
        """Record that this episode ran but was not kept, so that a resume does not run it again."""
        write_json(self._staging / layout.SKIPPED / layout.short_hash(key), key.to_json())

    def finish(self) -> int:
        """Merge the saved episodes into a plain LeRobot dataset, unlock the folder, and return the episode count.

        The dataset is also uploaded to the Hub if the options ask for that.
        """
        from .merging import merge, scratch_folder
        from .pairing import keep_spare_copy
        from .statistics import write_statistics

        parts, index = [path for path, _ in self._parts()], self.index()
        count = self._finished_count + len(parts)
        finished = self.root if self._finished_count else None
        if parts:
            try:
                with scratch_folder(self._staging / layout.DRAFTS) as scratch:
                    publish(merge(self.options.repo_id, finished, parts, index, scratch), self._staging / layout.MERGED)
            except Exception as error:
                raise RunError(
                    f"Cannot merge the episodes in {self.root}, but all are kept: {explain(error)}"
                ) from error
            self._install_merged()
        elif finished:
            if not (self.root / layout.INDEX).exists() or Index.read(self.root).is_format_1:
                write_statistics(self.root)
            index.write(self.root)
        keep_spare_copy(self.root, index)
        shutil.rmtree(self._staging, ignore_errors=True)
        (self.root / layout.NOTICE).unlink()
        os.close(self._lock)
        if self.options.push_to_hub and count:
            self._push()
        return count

    def _parts(self) -> list[tuple[Path, Index]]:
        """Return the path and index of each saved episode that still has to be merged, in merge order.

        Episodes that the dataset already has are left out. That happens when the same bag is recorded twice.
        """
        known = [*self._finished.episodes, *self._finished.removed]
        names, episode_ids = {entry.name for entry in known}, {entry.episode_id for entry in known}
        paths = [path for path in (self._staging / layout.PARTS).glob("*") if path.name not in names]
        parts = []
        for path, index in sorted(map(_read_part, paths), key=lambda part: (part[1].episodes[0].order, part[0].name)):
            episode_id = index.episodes[0].episode_id
            if not (episode_id and episode_id in episode_ids) and index.episodes[0].fingerprint not in self.keyless:
                parts.append((path, index))
                episode_ids.add(episode_id)
        return parts

    def _install_merged(self) -> None:
        """Replace the dataset with the verified merge result in `.recording/merged`.

        This is safe to repeat after a kill.
        """
        merged = self._staging / layout.MERGED
        if (merged / "meta").exists():
            replaced = Path(tempfile.mkdtemp(dir=self._staging))
            for name in reversed(CONTENT):
                if (merged / name).exists() and (self.root / name).exists():
                    (self.root / name).rename(replaced / name)
            for name in CONTENT:
                if (merged / name).exists():
                    (merged / name).rename(self.root / name)
            sync(self.root)
        shutil.rmtree(merged, ignore_errors=True)
        for replaced in self._staging.glob(f"{tempfile.gettempprefix()}*"):
            self._return_users_files(replaced)

    def _return_users_files(self, replaced: Path) -> None:
        """Move the files that the user had added to the old dataset into the new dataset.

        `replaced` is the folder to which the old dataset was moved.
        """
        for folder, _, names in replaced.walk():
            for path in (folder / name for name in names):
                relative = path.relative_to(replaced)
                # A top-level entry is a symlink to a folder. The merge copied its content, and left its target alone.
                if not REWRITTEN.fullmatch(relative.as_posix()) and len(relative.parts) > 1:
                    target = next(name for name in numbered(self.root / relative) if not os.path.lexists(name))
                    target.parent.mkdir(parents=True, exist_ok=True)
                    path.rename(target)
                    sync(target.parent)

    def _push(self) -> None:
        from lerobot.datasets import LeRobotDataset

        try:
            dataset = LeRobotDataset(self.options.repo_id, root=self.root)
            dataset.push_to_hub(tags=self.options.tags or None, private=self.options.private or None)
        except Exception as error:
            raise RunError(f"The dataset is saved in {self.root}, but its upload failed: {explain(error)}") from error


def _read_part(path: Path) -> tuple[Path, Index]:
    from .pairing import paired_index

    index = Index.read(path)
    return path, paired_index(path) if index.is_format_1 else index
