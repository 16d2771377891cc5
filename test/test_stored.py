"""What a release stored opens in this one. `stored/` is never regenerated: a new format adds its own folder."""

import shutil
from pathlib import Path

import pytest
from dataset_checks import columns, keys, open_dataset
from harness import PUSHT, drop_last_episode, episodes, essence, read_json, run

from lerobot_sim_ros.storage.datasets.layout import Index

STORED = Path(__file__).with_name("stored")
RECORD = ["record", "--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/push", "--resume=true"]


@pytest.mark.parametrize("version", ["format_1", "format_2"])
def test_finished_work_opens(version):
    folder = STORED / version
    assert "identical: 2 episodes" in run("replay", folder / "eval/bag")
    assert "identical: 1 episodes" in run("replay", f"--dataset.root={folder / 'dataset'}")
    assert [episode.steps for episode in episodes(folder / "eval")] == [5, 5]
    assert "No significant difference" in run("compare", folder / "eval", STORED / "format_2/eval")
    assert len(open_dataset(folder / "dataset")) == 5


def test_an_evaluation_of_format_1_resumes(tmp_path):
    folder = shutil.copytree(STORED / "format_1/eval", tmp_path / "eval")
    drop_last_episode(folder)
    flags = [*PUSHT, "--agent=random", "--eval.n_episodes=2", "--eval.max_episode_steps=5"]
    run("eval", *flags, "--resume=true", f"--output_dir={folder}")
    assert essence(folder) == essence(STORED / "format_1/eval")
    assert episodes(folder)[0].episode_id == episodes(STORED / "format_1/eval")[0].episode_id


def test_a_recording_of_format_1_is_finished(tmp_path):
    """Its episodes have one frame and five, which that release could not merge."""
    root = shutil.copytree(STORED / "format_1/unfinished_dataset", tmp_path / "data")
    run(*RECORD, f"--dataset.root={root}", "--dataset.num_episodes=2")
    assert columns(open_dataset(root))["episode_index"].tolist() == [0, 1, 1, 1, 1, 1]
    assert "identical: 2 episodes" in run("replay", f"--dataset.root={root}")


def test_a_dataset_of_format_1_gets_true_statistics_and_grows(tmp_path):
    root = shutil.copytree(STORED / "format_1/dataset", tmp_path / "data")
    run(*RECORD, f"--dataset.root={root}", "--dataset.num_episodes=1")
    median = sorted(columns(open_dataset(root))["action"][:, 0])[2]
    assert read_json(root / "meta/stats.json")["action"]["q50"][0] == median
    run(*RECORD, f"--dataset.root={root}", "--dataset.num_episodes=2", "--eval.max_episode_steps=3")
    assert [key.seed for key in keys(root)] == [1_000_000, 1_000_001]
    assert [entry.agent for entry in Index.read(root).episodes] == [None, {"kind": "random"}]
