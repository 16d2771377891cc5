"""The finished runs and datasets of every format version open in this release."""

import pytest
from dataset_checks import open_dataset
from harness import STORED, episodes, run_here
from made_up import with_successes

from lerobot_sim_ros import compare, load_results


@pytest.mark.parametrize("version", ["format_1", "format_2", "format_3", "format_4", "format_5"])
def test_finished_work_opens(version, tmp_path):
    folder = STORED / version
    count = 4 if version == "format_3" else 2  # The sample of format 3 has a second condition.
    assert f"identical: {count} episodes" in run_here("replay", folder / "eval/bag")
    assert "identical: 1 episodes" in run_here("replay", f"--dataset.root={folder / 'dataset'}")
    assert episodes(folder / "eval")[0].inferred_at.tolist() == [0, 1, 2, 3, 4] * (version >= "format_4")
    assert [episode.steps for episode in episodes(folder / "eval")] == [5] * count
    assert "No significant difference" in run_here("compare", folder / "eval", STORED / "format_2/eval")
    second_solved = with_successes(STORED / "format_2/eval", tmp_path, [1001])
    result = compare(load_results(folder / "eval"), second_solved)
    assert (result.pairs, result.lost, [key.seed for key in result.gained]) == (2, (), [1001])
    assert len(open_dataset(folder / "dataset")) == 5
