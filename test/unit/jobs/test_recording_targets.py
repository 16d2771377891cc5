"""A recording spreads its episodes evenly over tasks, conditions and start states."""

import pytest

from lerobot_sim_ros.core.episode.records import Cell
from lerobot_sim_ros.core.errors import Refused
from lerobot_sim_ros.jobs.recording_targets import RecordingTargets
from lerobot_sim_ros.sim.benchmarks import adapter_for


def test_tasks_and_conditions_share_a_recording_evenly_whatever_fails():
    tasks, cells = [("suite", 0), ("suite", 1)], [Cell(condition=f"light:{level}") for level in "123"]
    targets = RecordingTargets(tasks, cells, 0, [], lambda _: False, 5)
    first = targets.first_keys(9)
    assert sorted(key.condition for key in first) == sorted(cell.condition for cell in cells * 3)
    assert [key.task_id for key in first].count(0) == 5 and len({(key.task, key.seed) for key in first}) == 9
    again = targets.replacement(first[0])
    assert (again.task, again.condition) == (first[0].task, first[0].condition) and again not in first
    resumed = RecordingTargets(tasks, cells, 0, first[1:], first[1:].__contains__, 5)
    assert resumed.first_keys(1) == first[:1]


def test_a_recording_stops_when_it_has_used_up_the_stored_starts():
    starts = adapter_for({"type": "libero", "kwargs": {}}).stored_starts

    def keys(count):
        cells = [Cell("", "", 0.0, "")]
        return RecordingTargets([("a", 0)], cells, 0, [], lambda key: key.episode_index < 48, 9, starts).first_keys(
            count
        )

    assert [key.episode_index for key in keys(2)] == [48, 49]
    with pytest.raises(Refused, match="50 stored start state"):
        keys(3)
