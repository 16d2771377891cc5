"""`--dataset.*` flags, for `record` and `replay`."""

import re

from ..datasets.layout import DatasetOptions, refuse_overwriting
from ..errors import UsageError
from .flags import Flags


def dataset_options(flags: Flags) -> DatasetOptions:
    repo_id = flags["dataset.repo_id"] or ""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", repo_id):
        raise UsageError(f"--dataset.repo_id is required, as user/name. Got {repo_id!r}.")
    options = DatasetOptions(
        repo_id=repo_id,
        root=flags["dataset.root"] or "",
        video=flags["dataset.video"],
        single_task=flags["dataset.single_task"],
        only_successes=flags["dataset.only_successes"],
        rgb_encoder=flags.group("dataset.rgb_encoder"),
        encoder_threads=flags["dataset.encoder_threads"] or 0,
        push_to_hub=flags["dataset.push_to_hub"],
        private=flags["dataset.private"],
        tags=flags["dataset.tags"] or [],
    )
    refuse_overwriting(options.folder, flags["resume"])
    options.encoder()
    return options
