"""Makes results with chosen scores from one stored episode, without running anything."""

import json
import re
from dataclasses import replace

from harness import STORED, read_json, write

from lerobot_sim_ros.results.scores import Score
from lerobot_sim_ros.results.summary import Summary
from lerobot_sim_ros.storage.journal import Journal


def made_up(solved, agents=("",), tasks=1, n_episodes=18, **grid):
    """Return a header and its scores, where `solved(key)` is how many of a task's first episodes succeed in a cell.

    An agent named `020` or `run/020` is a checkpoint of that step.
    """
    journal = Journal(STORED / "format_4/eval/journal.jsonl")
    header, episode = journal.header, next(iter(journal.episodes()))
    parts = {name: name.rpartition("/") for name in agents}
    checkpoints = {
        name: {"training_run": run, "training_step": int(step)} if step.isdecimal() else {}
        for name, (run, _, step) in parts.items()
    }
    header = replace(
        header,
        description=replace(header.description, suites={"push": list(range(tasks))}),
        grid=replace(header.grid, agent_names=list(agents), n_episodes=n_episodes, **grid),
        provenance=replace(header.provenance, checkpoints=checkpoints),
    )
    one = replace(Score.of(episode, 1.0, False, None), last_frame=b"")
    return header, [replace(one, key=key, success=key.episode_index < solved(key)) for key in header.planned_keys()]


def summary_of(solved, **grid):
    return Summary(*made_up(solved, **grid), [])


def only_one_scored(**grid):
    """Summarise checkpoints 010 and 020, of which the first could not be scored. Latency makes the second fail."""
    header, scores = made_up(lambda key: 2 if key.latency_ms else 18, agents=["010", "020"], **grid)
    header = replace(
        header,
        settings={**header.settings, "agents": dict.fromkeys(header.grid.agent_names, header.settings["agent"])},
        provenance=replace(header.provenance, unscored={"010": "Its actions are NaN."}),
    )
    return Summary(header.scored(), [score for score in scores if score.key.agent == "020"], [])


def written(summary, folder):
    """Write the results into the folder, and return the path of their report."""
    summary.write(folder)
    return folder / "report.html"


def with_successes(source, target, seeds):
    """Copy a run's eval_info.json as if only the episodes of these seeds had succeeded, and return the new folder.

    The episodes are listed in reverse, so that a comparison which pairs them by their position goes wrong.
    """
    info = read_json(source / "eval_info.json")
    for task in info["per_task"]:
        entries = task["metrics"]["per_episode"]
        entries[:] = [{**entry, "success": entry["seed"] in seeds} for entry in reversed(entries)]
    write(target, {"eval_info.json": json.dumps({"per_task": info["per_task"]})})
    return target


def flips(output):
    """Return the seeds that `compare` lists as successes of A only, and those of B only."""
    sides = output.partition("Succeeded in A only")[2].split("Succeeded in B only")
    return tuple([int(seed) for seed in re.findall(r"\(seed (\d+)\)", side)] for side in sides)
