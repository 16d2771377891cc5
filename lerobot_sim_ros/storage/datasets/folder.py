"""Owns a dataset's folder: one recording at a time, resumable after a kill at any moment.

Saved episodes lie in `.recording/parts`. `finish` merges them, with any finished dataset, into a
draft, and reads that back. Renaming it to `.recording/merged` is the commit; what follows can be repeated.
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

CONTENT = ("data", "videos", "meta")  # without meta, lerobot does not open a dataset: it goes first and comes last
# The files in those folders that a merge writes anew. Any other is the user's.
REWRITTEN = re.compile(
    r"(data|meta/episodes)/chunk-\d+/file-\d+\.parquet|videos/[^/]+/chunk-\d+/file-\d+\.mp4"
    r"|meta/(info\.json|stats\.json|tasks\.parquet|sim_episodes\.json)"
)


class DatasetFolder:
    """Locks the folder, and refuses settings under which new episodes would not fit it."""

    def __init__(self, options: DatasetSpec, description: Description, resume: bool, command: str) -> None:
        """`command` is the one that finishes the recording."""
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

        layout.refuse_overwriting(self.root, resume)  # again, now that no other run can add to it
        self._install_merged()
        self._finished, self._finished_count = Index(self._schema), 0
        if (self.root / INFO).exists() or (self.root / layout.INDEX).exists():
            self._finished, self._finished_count = paired_index(self.root), read_info(self.root)["total_episodes"]
        self.keyless: set[str] = set()  # fingerprints of the episodes that no key was found for
        if len(self._finished.episodes) < self._finished_count:
            self.keyless = {rows.fingerprint for rows in read_episodes(self.root, self._finished.schema["features"])}
            self.keyless -= {entry.fingerprint for entry in self._finished.episodes}
        for index in (self._finished, *(index for _, index in self._parts()[:1])):
            if changed := differences(index.schema, self._schema, ("the dataset", "this command")):
                raise UsageError(f"{self.root} was recorded with other settings:\n  " + "\n  ".join(changed))
        rehearse(self.options, description, self.root if self._finished_count else None)

    def index(self) -> Index:
        """The keys of all saved episodes, numbered as in the finished dataset, and of those that it is not to get."""
        whole = Index(self._schema)
        whole.extend(self._finished)
        for number, (_, index) in enumerate(self._parts(), start=self._finished_count):
            whole.extend(index, number)
        marks = (self._staging / layout.SKIPPED).glob("[!.]*")
        whole.skipped = sorted({*whole.skipped, *(EpisodeKey(**json.loads(mark.read_bytes())) for mark in marks)})
        # Their old numbers mean nothing once episodes are added.
        whole.removed = [replace(entry, episode_index=-1) for entry in whole.removed]
        return whole

    def count(self) -> int:
        """Of saved episodes, with those that another program added."""
        return self._finished_count + len(self._parts())

    def skip(self, key: EpisodeKey) -> None:
        """Note that this episode ran and was not wanted, so that a resume leaves it out."""
        write_json(self._staging / layout.SKIPPED / layout.short_hash(key), key.to_json())

    def finish(self) -> int:
        """Make the folder a plain LeRobot dataset and release it. Returns its number of episodes."""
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
        """In merge order, without those that are in the dataset already, as when a bag is played to it again."""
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
        for folder, _, names in replaced.walk():
            for path in (folder / name for name in names):
                relative = path.relative_to(replaced)
                # A link in place of a whole folder has been replaced by a copy, and its target is untouched.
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
            raise RunError(f"The dataset is whole in {self.root}, but its upload failed: {explain(error)}") from error


def _read_part(path: Path) -> tuple[Path, Index]:
    from .pairing import paired_index

    index = Index.read(path)
    return path, paired_index(path) if index.is_format_1 else index
