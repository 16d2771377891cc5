"""Writes an evaluation's bag, scores and report at the end of `eval` and `merge`.

They are all built from the journal, which is the file that logs every finished episode.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...agents.kinds import kind_named
from ...core.episode.records import Episode, EpisodeKey
from ...core.errors import RunError
from ...results.cells import CellScores
from ...results.scores import Score
from ...results.summary import Summary
from ...storage.bags.codec import encode_description, encode_episode
from ...storage.bags.reader import RawMessage
from ...storage.bags.writer import McapFile, seal, start_file
from ...storage.journal import Journal
from ...storage.reruns import read_reruns
from ...storage.results_folder import refuse_foreign_results


def start_episode_bag(journal: Journal) -> McapFile:
    """Rewrite the evaluation's `bag/` folder from its log of finished episodes, `journal`.

    The episodes are sorted by episode key. Return the bag's file, which stays open so that more episodes can be added.
    """

    def messages() -> Iterator[RawMessage]:
        yield encode_description("/sim/description", journal.header.description)
        yield from map(bag_message, journal.episodes())

    return start_file(journal.path.with_name("bag"), 0, messages())


def bag_message(episode: Episode) -> RawMessage:
    """Serialise an episode as a message for the evaluation's bag."""
    return encode_episode("/sim/episode", episode)


def write_results(journal: Journal, videos: Mapping[EpisodeKey, Path]) -> Summary:
    """Write `eval_info.json`, `metrics.json` and the report into the evaluation's folder, and return the scores.

    `journal` is the log of the evaluation's finished episodes.
    """
    folder, agent = journal.path.parent, kind_named(journal.header.first_agent["kind"])
    names = {key: path.relative_to(folder).as_posix() for key, path in videos.items()}
    scores = [
        Score.of(episode, journal.elapsed_s[episode.key], agent.is_lerobot_policy, names.get(episode.key))
        for episode in journal.episodes()
        if episode.key.agent not in journal.header.provenance.unscored
    ]
    if not scores:  # This happens in a shard whose only agent could not be scored.
        raise RunError("\n".join(journal.header.provenance.unscored_lines()))
    summary = Summary(journal.header.scored(), scores, read_reruns(folder))
    refuse_foreign_results(folder)
    summary.write(folder)
    return summary


def conclude(journal: Journal, videos: Mapping[EpisodeKey, Path], with_bag: bool, fail_below: float) -> None:
    """Write and print the results of a finished evaluation.

    Afterwards, raise a RunError if an agent could not be scored, or if any success rate is below `fail_below` percent.
    """
    folder = journal.path.parent
    if with_bag:
        start_episode_bag(journal).close()
        seal(folder / "bag")
    summary = write_results(journal, videos)
    print(f"\n{summary.table()}\nResults: {folder / 'report.html'}", flush=True)
    problems = journal.header.provenance.unscored_lines()
    if below := [cell for cell in _gated(summary) if 100 * cell.total["n_success"] < fail_below * len(cell.scores)]:
        scores = "; ".join(f"{cell.total['pc_success']:.1f}%{summary.qualifier(cell)}" for cell in below)
        problems.append(f"Success is {scores}, below --fail_below={fail_below:g}.")
    if problems:
        raise RunError("\n".join(problems))


def _gated(summary: Summary) -> list[CellScores]:
    """Return the results that `--fail_below` applies to, which excludes agents that `--eval.stop_early` dropped."""
    dropped = {drop.agent for drop in summary.drops}
    return [cell for cell in summary.cells if cell.agent not in dropped]
