"""Defines or re-exports everything that `import lerobot_sim_ros` offers."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..agents.agent_kind import AgentFlags
from ..agents.python.user_object import UserAgent as UserAgent
from ..cli.flags.commands import EVAL, RECORD, REPLAY
from ..cli.flags.config_file import as_flags
from ..cli.flags.parsing import Command, CommandLine, parse_given
from ..cli.flags.requests import RunRequest
from ..core.episode.records import EpisodeKey as EpisodeKey
from ..core.errors import RunError as RunError
from ..core.errors import UsageError as UsageError
from ..results.loading import load_results as load_results
from ..results.records import EpisodeResult as EpisodeResult
from ..results.records import ReplayResult as ReplayResult
from ..results.records import Results as Results
from ..results.statistics.compare import Comparison as Comparison
from .agent_host import hosting
from .launcher import run_in_child

if TYPE_CHECKING:
    from lerobot.processor import PolicyProcessorPipeline
    from torch.nn import Module

type StrPath = str | os.PathLike[str]


def evaluate(
    settings: Mapping[str, object],
    agent: "UserAgent | Module | None" = None,
    *,
    preprocessor: "PolicyProcessorPipeline | None" = None,
    postprocessor: "PolicyProcessorPipeline | None" = None,
) -> Results:
    """Score an agent on a benchmark, as `lerobot-sim-ros eval` does.

    Raise a `UsageError` for invalid settings, and a `RunError` if the run fails or scores below `fail_below`. An
    exception that `agent` raises is passed on.

    Args:
        settings: The content of a config file, such as `{"env.type": "pusht", "eval.n_episodes": 10}`.
        agent: A `UserAgent` or a LeRobot policy, unless `settings` names the agent. It runs in this process, so the run
            has one worker and cannot be resumed.
        preprocessor: The preprocessor of a LeRobot policy that is passed as `agent`.
        postprocessor: The postprocessor of that policy.
    """
    return load_results(_run(_parsed(EVAL, settings), agent, preprocessor, postprocessor))


def record(
    settings: Mapping[str, object],
    agent: "UserAgent | Module | None" = None,
    *,
    preprocessor: "PolicyProcessorPipeline | None" = None,
    postprocessor: "PolicyProcessorPipeline | None" = None,
) -> Path:
    """Record a LeRobot dataset, as `lerobot-sim-ros record` does, and return the dataset's root folder.

    The arguments and errors are the same as for `evaluate`, except that `settings` holds the `record` command's flags.
    Unlike an evaluation, a recording with an `agent` can be resumed.
    """
    return _run(_parsed(RECORD, settings), agent, preprocessor, postprocessor)


def replay(bag: Results | StrPath | None = None, settings: Mapping[str, object] | None = None) -> ReplayResult:
    """Check a recorded bag against the simulator, as `lerobot-sim-ros replay` does.

    With the matching `settings`, render the bag to video, convert it to a dataset or play it on ROS topics. `bag` may
    also be an evaluation's `Results` or folder, or those of one of its cells (one combination of agent, condition,
    inference type and latency). Without `bag`, check the dataset that the setting `dataset.root` names. Raise a
    `RunError` at the first step that the simulator does not reproduce.
    """
    if isinstance(bag, Mapping):
        raise UsageError("The settings come second: replay(bag, settings), or replay(settings=…) for a dataset.")
    if isinstance(bag, Results):
        bag = bag.folder
    result = run_in_child(_parsed(REPLAY, settings or {}, [] if bag is None else [os.fspath(bag)]), None)
    assert isinstance(result, ReplayResult)
    return result


def compare(a: Results | StrPath, b: Results | StrPath) -> Comparison:
    """Compare evaluation `b` with evaluation `a`, episode by episode.

    Each is a `Results` or a results folder, from this package or from lerobot-eval. If an evaluation has several cells
    (combinations of agent, condition and timing), its first cell is used. Raise a `UsageError` if the two did not run
    the same episodes under the same conditions.
    """
    first, second = (side if isinstance(side, Results) else load_results(side) for side in (a, b))
    return Comparison.of(first, second)


def _parsed[Request](
    command: Command[Request], settings: Mapping[str, object], operands: list[str] | None = None
) -> CommandLine[Request]:
    if not isinstance(settings, Mapping):
        raise UsageError(f'The settings must be a mapping such as {{"env.type": "pusht"}}, not {settings!r}.')
    return parse_given(command, as_flags(settings, "The mapping"), operands or [])


def _run(
    line: CommandLine[RunRequest],
    agent: "UserAgent | Module | None",
    preprocessor: "PolicyProcessorPipeline | None",
    postprocessor: "PolicyProcessorPipeline | None",
) -> Path:
    if line.request.print_plan:
        raise UsageError("print_plan cannot be used with the Python API. Use --print_plan on the command line.")
    if agent is None and (preprocessor is not None or postprocessor is not None):
        raise UsageError("preprocessor and postprocessor can only be used when a LeRobot policy is passed as agent.")
    if agent is not None and replace(line.request.agent, batch_size=0) != AgentFlags():
        raise UsageError(
            "An object was passed as agent, so the settings cannot choose or adjust another agent. "
            "Leave out agent, policy.*, policy_server.*, teleop.*, rename_map, tf32 and torch_threads."
        )
    with nullcontext() if agent is None else hosting(agent, preprocessor, postprocessor, line.request.run) as host:
        folder = run_in_child(line, host)
    assert isinstance(folder, Path)
    return folder
