"""Owns a dataset's folder: one recording at a time, resumable after a kill at any moment.

Saved episodes lie in `.recording/parts`. `finish` merges them, with any finished dataset, into a
draft. Renaming that to `.recording/merged` is the commit; what follows can be repeated.
"""

import contextlib
import io
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from itertools import batched
from pathlib import Path

from ..errors import RunError, UsageError, explain
from ..files import lock_folder, publish, sync, write_json, write_text
from ..records import Description, EpisodeKey, differences
from . import layout
from .layout import DatasetOptions, Entry, Index

MERGE_FAN_IN = 16  # lerobot rewrites its output for each input, so one merge of all would take quadratic time
CONTENT = ("data", "videos", "meta")  # without meta, lerobot does not open a dataset: it goes first and comes last


class DatasetFolder:
    def __init__(self, options: DatasetOptions, description: Description, resume: bool, command: str) -> None:
        """`command` is the one that finishes the recording."""
        self.options, self.root = options, options.folder
        self._staging = self.root / layout.STAGING
        self._schema = layout.schema(description, options)
        self.root.mkdir(parents=True, exist_ok=True)
        self._lock = lock_folder(self.root)
        try:
            layout.refuse_overwriting(self.root, resume)
            self._install_merged()
            self._finished = Index.read(self.root) if (self.root / layout.INDEX).exists() else Index(self._schema)
            for index in (self._finished, *(index for _, index in self._parts()[:1])):
                if changed := differences(index.schema, self._schema):
                    raise UsageError(f"{self.root} was recorded with other settings:\n  " + "\n  ".join(changed))
        except BaseException:
            os.close(self._lock)
            raise
        shutil.rmtree(self._staging / layout.DRAFTS, ignore_errors=True)
        for name in (layout.DRAFTS, layout.PARTS, layout.SKIPPED):
            (self._staging / name).mkdir(parents=True, exist_ok=True)
        notice = f"This recording is not finished. Every saved episode is kept in {layout.STAGING}. To finish it:"
        write_text(self.root / layout.NOTICE, f"{notice}\n\n{command}\n")

    def saved(self) -> list[Entry]:
        return [*self._finished.episodes, *(index.episodes[0] for _, index in self._parts())]

    def skipped(self) -> list[EpisodeKey]:
        marks = (self._staging / layout.SKIPPED).glob("[!.]*")
        return sorted({*self._finished.skipped, *(EpisodeKey(**json.loads(mark.read_bytes())) for mark in marks)})

    def skip(self, key: EpisodeKey) -> None:
        write_json(self._staging / layout.SKIPPED / layout.short_hash(key), asdict(key))

    def finish(self) -> int:
        """Make the folder a plain LeRobot dataset and release it. Returns its number of episodes."""
        parts = self._parts()
        whole = Index(self._schema)
        for index in (self._finished, *(index for _, index in parts)):
            whole.extend(index)
        whole.skipped = self.skipped()
        if parts:
            try:
                with self._scratch() as scratch:
                    merged = self._merge([path for path, _ in parts], scratch)
                    if self._finished.episodes:
                        merged = self._merge([self.root, merged], scratch)
                    whole.write(merged)
                    publish(merged, self._staging / layout.MERGED)
            except Exception as error:
                raise RunError(
                    f"Cannot merge the episodes in {self.root}, but all are kept: {explain(error)}"
                ) from error
            self._install_merged()
        shutil.rmtree(self._staging, ignore_errors=True)
        (self.root / layout.NOTICE).unlink()
        os.close(self._lock)
        if self.options.push_to_hub and whole.episodes:
            self._push()
        return len(whole.episodes)

    def _parts(self) -> list[tuple[Path, Index]]:
        """In merge order, without those that a finished dataset already holds."""
        merged = {entry.name for entry in self._finished.episodes}
        paths = [path for path in (self._staging / layout.PARTS).glob("*") if path.name not in merged]
        parts = [(path, Index.read(path)) for path in paths]
        return sorted(parts, key=lambda part: (part[1].episodes[0].order, part[0].name))

    def _merge(self, sources: list[Path], scratch: Path) -> Path:
        from lerobot.datasets import aggregate_datasets

        if len(sources) > MERGE_FAN_IN:
            return self._merge([self._merge(list(group), scratch) for group in batched(sources, MERGE_FAN_IN)], scratch)
        target, repo_id = scratch / uuid.uuid4().hex, self.options.repo_id
        with contextlib.redirect_stderr(io.StringIO()):  # two progress bars a call
            aggregate_datasets([repo_id] * len(sources), repo_id, sources, target)
        for source in sources:
            if source.is_relative_to(scratch):
                shutil.rmtree(source)
        return target

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        """lerobot's temporary files and a cache entry for each part would otherwise stay behind, elsewhere."""
        import av
        import datasets

        av.logging.set_libav_level(av.logging.ERROR)  # or FFmpeg prints a line for each video that it joins
        before = tempfile.tempdir, datasets.config.HF_DATASETS_CACHE
        with tempfile.TemporaryDirectory(dir=self._staging / layout.DRAFTS) as scratch:
            tempfile.tempdir, datasets.config.HF_DATASETS_CACHE = scratch, Path(scratch) / "cache"
            try:
                yield Path(scratch)
            finally:
                tempfile.tempdir, datasets.config.HF_DATASETS_CACHE = before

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

    def _push(self) -> None:
        from lerobot.datasets import LeRobotDataset

        try:
            dataset = LeRobotDataset(self.options.repo_id, root=self.root)
            dataset.push_to_hub(tags=self.options.tags or None, private=self.options.private or None)
        except Exception as error:
            raise RunError(f"The dataset is whole in {self.root}, but its upload failed: {explain(error)}") from error
