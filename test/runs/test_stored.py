"""What a release stored opens in this one. `stored/` is never regenerated: a new format adds its own folder."""

import os
import shutil

import pytest
from dataset_checks import columns, keys, open_dataset
from harness import PUSHT, STORED, drop_last_episode, episodes, essence, read_json, run
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

from lerobot_sim_ros import load_results
from lerobot_sim_ros.storage.datasets.layout import Index

RECORD = ["record", "--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/push", "--resume=true"]
RECORD += ["--workers=1"]


def test_an_evaluation_of_format_1_resumes(tmp_path):
    folder = shutil.copytree(STORED / "format_1/eval", tmp_path / "eval")
    drop_last_episode(folder)
    # metrics.json is derived from the journal, so a resume writes it anew.
    os.truncate(folder / "metrics.json", (folder / "metrics.json").stat().st_size - 9)
    flags = [*PUSHT, "--agent=random", "--eval.n_episodes=2", "--eval.max_episode_steps=5"]
    run("eval", *flags, "--workers=1", "--resume=true", f"--output_dir={folder}")
    assert essence(folder) == essence(STORED / "format_1/eval")
    assert episodes(folder)[0].episode_id == episodes(STORED / "format_1/eval")[0].episode_id


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_full_bag_of_format_1_is_filmed_and_grows(cut_off, tmp_path):
    folder = shutil.copytree(STORED / "format_1/full_eval", tmp_path / "eval")
    assert [cell.latency_ms for cell in load_results(folder).cells] == [0, 100]
    if cut_off:
        (folder / "bag/metadata.yaml").unlink()
        os.truncate(folder / "bag/bag_0.mcap", (folder / "bag/bag_0.mcap").stat().st_size - 20)
    assert "4 episodes from stored frames" in run("replay", folder, f"--video={tmp_path / 'old'}")
    flags = [*PUSHT, "--agent=random", "--eval.n_episodes=2", "--eval.max_episode_steps=3", "--sim.latency_ms=0,100"]
    run(
        "eval",
        *flags,
        "--sim.conditions=nominal,image_noise:1",
        "--bag=full",
        "--workers=1",
        "--resume=true",
        f"--output_dir={folder}",
    )
    assert "8 episodes from stored frames" in run("replay", folder, f"--video={tmp_path / 'new'}")
    with (folder / "bag/bag_0.mcap").open("rb") as file:  # Other readers go by the definitions in the file.
        stored = make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages("/sim/episode")
        assert [(message.key.seed, message.key.condition) for *_, message in stored] == [(1000, ""), (1001, "")] * 2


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


def test_a_run_resumes_under_another_version_of_this_package(tmp_path):
    folder = shutil.copytree(STORED / "format_1/eval", tmp_path / "eval")
    journal = folder / "journal.jsonl"
    assert '"lerobot_sim_ros": "0.1.0"' in journal.read_text()
    journal.write_text(journal.read_text().replace('"0.1.0"', '"0.0.9"'))
    drop_last_episode(folder)
    flags = [*PUSHT, "--agent=random", "--eval.n_episodes=2", "--eval.max_episode_steps=5"]
    run("eval", *flags, "--workers=1", "--resume=true", f"--output_dir={folder}")
    assert essence(folder) == essence(STORED / "format_1/eval")
