"""Joins the shards of a split evaluation (`eval --shard=I/N`), by combining their `journal.jsonl` episode logs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.differences import differences
from ..core.errors import UsageError
from ..core.run.allowances import refuse_unless_allowed
from ..core.run.identity import reconciled
from ..core.run.provenance import merged
from ..core.system.files import JOURNAL, RERUNS, drafted
from .journal import Journal
from .reruns import add_reruns, read_reruns


def read_shards(folders: Sequence[Path], allowed: Collection[str]) -> list[Journal]:
    """Open the episode log in each shard's folder, and check that the shards add up to one complete evaluation.

    Raises a UsageError for different settings, for an unfinished shard, and for a shard that is repeated or missing.
    `allowed` holds the names given in `--allow`.
    """
    journals = [Journal(folder / JOURNAL) for folder in folders]
    # The newest format has every hash that any of the shards has.
    newest = max(journals, key=lambda journal: journal.format_version).header
    for journal in journals:
        journal.header = reconciled(journal.header, newest, len(journal), allowed)
    first = journals[0].header
    for folder, journal in zip(folders, journals, strict=True):
        if first.grid.agent_names != (names := journal.header.grid.agent_names):
            raise UsageError(
                f"{folders[0]} has the agents {first.grid.agent_names}, but {folder} has {names}. "
                "Resume each shard with the same --policy.path, while training adds no checkpoint."
            )
        sides = str(folders[0]), str(folder)
        mixed = differences(first.identity(), journal.header.identity(), sides)
        mixed += differences(first.shard[1], journal.header.shard[1], sides, "number of shards")
        if mixed:
            raise UsageError(f"{folders[0]} and {folder} have different settings:\n  " + "\n  ".join(mixed))
        if missing := journal.missing():
            raise UsageError(f"{folder} lacks {len(missing)} episodes, such as {missing[0]}. Resume that shard first.")
    count = first.shard[1]
    given = Counter(journal.header.shard[0] for journal in journals)
    if twice := [f"{index}/{count}" for index, times in given.items() if times > 1]:
        raise UsageError(f"The shards overlap: {', '.join(twice)} given more than once. Pass each shard once.")
    if gaps := [f"{index}/{count}" for index in range(count) if index not in given]:
        raise UsageError(f"The shards have a gap: {', '.join(gaps)} missing. Pass the folders of all {count} shards.")
    if len({journal.header.provenance.start_sha256 for journal in journals} - {""}) > 1:
        problem = (
            "The shards' agents acted differently at the start of the same episode. Either the shards ran different "
            "agents, or the agent's actions are random or depend on timing."
        )
        refuse_unless_allowed("unverified_agent", allowed, problem)
    return journals


def join_shards(journals: Sequence[Journal], folder: Path, allowed: Collection[str]) -> Journal:
    """Write the finished episodes and the failed attempts of all shards to `folder`.

    Returns the combined log of finished episodes.
    """
    first = journals[0].header
    folders = [journal.path.parent.absolute().name for journal in journals]
    provenance = merged([journal.header.provenance for journal in journals], folders, allowed)
    header = replace(first, shard=(0, 1), provenance=provenance, smoke=any(j.header.smoke for j in journals))
    with drafted(folder / JOURNAL) as draft:
        joined = Journal.create(draft, header)
        for journal in journals:
            for episode in journal.episodes():
                joined.add(episode, journal.elapsed_s[episode.key])
    (folder / RERUNS).unlink(missing_ok=True)  # An earlier run that finished no episode may have left this file.
    for journal in journals:
        planned = set(journal.header.planned_keys())
        add_reruns(folder, (rerun for rerun in read_reruns(journal.path.parent) if rerun.key in planned))
    return Journal(folder / JOURNAL)
