"""Handles the `replay` command, which checks, converts or plays stored episodes."""

from contextlib import closing
from functools import partial
from pathlib import Path

from ...core.errors import UsageError
from ...core.system.process import reuse_frame_memory
from ...jobs import replay as job
from ...jobs.replay_outputs import DatasetOutput, Output, VideoOutput
from ...results.loading import load_results, run_folder_of
from ...results.records import ReplayResult
from ...storage.bags.contents import Bag, BagEpisode
from ..flags.parsing import CommandLine
from ..flags.requests import ReplayRequest
from ..resolving.benchmark import resolve_env
from ..resolving.run import check_dataset


def run(line: CommandLine[ReplayRequest]) -> int:
    """Run the `replay` command and return the exit code."""
    replay(line)
    return 0


def replay(line: CommandLine[ReplayRequest]) -> ReplayResult:
    """Check a bag or a dataset against the simulator, or turn a bag into videos, a dataset or live topics."""
    request = line.request
    if len(line.operands) > 1 or not (line.operands or request.dataset.root):
        raise UsageError("usage: lerobot-sim-ros replay BAG, or: lerobot-sim-ros replay --dataset.root=DIR")
    if not line.operands and (request.video_dir or request.play):
        raise UsageError("--video and --play need a bag. A dataset already has MP4 files in its videos folder.")
    if line.operands and Path(line.operands[0], "meta/info.json").is_file():
        raise UsageError(f"{line.operands[0]} is a dataset, not a bag. To check it, pass it as --dataset.root.")
    cell = request.latency_ms, request.agent, request.condition, request.inference
    selection = job.Selection(request.tasks, request.episodes, *cell)
    reuse_frame_memory()
    given = resolve_env(request.env_flags).benchmark if request.env_flags else None
    with closing(job.Simulators(given)) as simulators:
        if not line.operands:
            return job.check_dataset(Path(request.dataset.root), selection, simulators)
        path, selection = _bag_and_selection(Path(line.operands[0]).expanduser(), selection)
        return job.replay_bag(path, selection, simulators, partial(_outputs, line))


def _bag_and_selection(path: Path, selection: job.Selection) -> tuple[Path, job.Selection]:
    """Return the path to read the bag from, and the episodes to select in it.

    If `path` is the folder of one cell of a run (one combination of agent, condition, inference type and latency),
    return the run's folder and select that cell's episodes.
    """
    if not (run_folder_of(path.resolve()) and (path / "eval_info.json").is_file()):
        return path, selection
    cell = load_results(path)
    if cell.cells:  # This is a complete run whose folder is merely named like a cell's.
        return path, selection
    if selection.agent or selection.condition or selection.inference or selection.latency_ms is not None:
        raise UsageError(
            f"{path} is one cell of a run, so it already selects the agent, condition, inference type and latency. "
            f"To select those with flags, pass {cell.run_folder} instead."
        )
    axes = cell.latency_ms, cell.agent, cell.condition, cell.inference
    return cell.run_folder, job.Selection(selection.tasks, selection.episodes, *axes)


def _outputs(line: CommandLine[ReplayRequest], bag: Bag, chosen: list[BagEpisode]) -> list[Output]:
    request = line.request
    outputs: list[Output] = []
    if request.video_dir:
        outputs.append(VideoOutput(Path(request.video_dir)))
    if request.play:
        from ...ros.player import Player

        outputs.append(Player(bag, request.namespace or "/sim", request.rate, request.network))
    if any(name.startswith("dataset.") for name in line.given):
        check_dataset(request.dataset, request.resume)
        outputs.append(DatasetOutput(request.dataset, request.resume, line.repeated({"resume": "true"}), bag, chosen))
    return outputs
