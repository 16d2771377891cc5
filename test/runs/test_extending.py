"""Adding to a dataset loses nothing, stores nothing twice, and survives lerobot's own edits."""

import shutil

import numpy as np
import pytest
from dataset_checks import assert_same_dataset, columns, keys, open_dataset
from harness import files, fresh_namespace, read_json, run, start

from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.storage.datasets.pairing import paired_index


def record(root, episodes, *flags, steps=5, **options):
    common = ["record", "--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/push", "--resume=true"]
    sizes = [f"--dataset.num_episodes={episodes}", f"--eval.max_episode_steps={steps}"]
    return run(*common, "--workers=1", f"--dataset.root={root}", *sizes, *flags, **options)


def seeds(root):
    """Of each episode that has a key, by its number."""
    return {entry.episode_index: entry.key.seed % 1000 for entry in paired_index(root).episodes}


def read_every_frame(root):
    dataset = open_dataset(root)
    return [int(dataset[index]["episode_index"]) for index in range(len(dataset))]


@pytest.fixture
def root(pusht_recording, tmp_path):
    """Four episodes, with seeds from 1,000,000."""
    return shutil.copytree(pusht_recording[1], tmp_path / "data")


def test_a_shifted_seed_repeats_no_start_and_the_users_files_stay(root):
    added = ["meta/modality.json", "data/chunk-000/notes.txt", "videos/best/take.mp4", "README.md"]
    for name in added:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(name)
    record(root, 6, "--seed=1000002", "--sim.latency_ms=100")
    assert seeds(root) == {number: number for number in range(6)}
    assert [(root / name).read_text() for name in added] == added


def test_a_bags_episodes_are_not_added_to_the_dataset_that_has_them(root, pusht_recording):
    bag, flags = pusht_recording[1].with_name("dataset_bag"), ["--dataset.repo_id=test/push", f"--dataset.root={root}"]
    assert "Wrote 4 episodes" in run("replay", bag, *flags, "--resume=true")
    namespace = fresh_namespace()
    recorder = start("record", f"--attach={namespace}", *flags, "--resume=true", "--dataset.num_episodes=5")
    recorder.until(lambda: "Waiting" in recorder.output)
    run("replay", bag, "--play=true", "--episodes=0-2", "--rate=2", f"--namespace={namespace}")
    assert "Recorded 4 episodes" in recorder.wait()
    assert_same_dataset(root, pusht_recording[1])


def test_keys_stay_with_their_episodes_when_lerobot_appends_and_deletes(root, tmp_path):
    from lerobot.datasets import LeRobotDataset, delete_episodes

    dataset = LeRobotDataset.resume("test/push", root=root, video_backend="pyav")
    time_step = {
        name: np.zeros(f["shape"], f["dtype"].replace("video", "uint8")) for name, f in dataset.features.items()
    }
    for _ in range(4):
        dataset.add_frame(
            {**{name: x for name, x in time_step.items() if "." in name or name == "action"}, "task": "Other"}
        )
    dataset.save_episode()
    dataset.finalize()
    record(root, 6)
    assert seeds(root) == {0: 0, 1: 1, 2: 2, 3: 3, 5: 4} and len(read_every_frame(root)) == 169
    fewer = tmp_path / "fewer"
    delete_episodes(open_dataset(root), [1], fewer, "test/fewer")
    assert seeds(fewer) == {0: 0, 1: 2, 2: 3, 4: 4}
    output = run("replay", f"--dataset.root={fewer}")
    assert "identical: 4 episodes" in output and "added or changed them: 3" in output

    away = shutil.copytree(fewer, tmp_path / "far/from/it")
    with pytest.raises(UsageError, match="lerobot-edit-dataset leaves that file out"):
        seeds(away)
    shutil.rmtree(root)  # A second edit in place deletes the original like this.
    record(fewer, 6)  # The episode that was deleted does not come back.
    shutil.rmtree(tmp_path / ".sim_episodes")
    assert seeds(fewer) == {0: 0, 1: 2, 2: 3, 4: 4, 5: 5}


def test_a_merge_by_lerobot_finds_both_sets_of_keys_and_repeats_no_episode_without_them(tmp_path):
    from lerobot.datasets import aggregate_datasets

    a, b, both = (tmp_path / "near/by" / name for name in ("a", "b", "both"))
    record(a, 1)
    record(b, 1, "--seed=1000001")
    aggregate_datasets(["test/push"] * 2, "test/push", [a, b], both)
    assert seeds(both) == {0: 0, 1: 1}
    shutil.copy(a / "meta/sim_episodes.json", both / "meta")
    assert seeds(both) == {0: 0, 1: 1}
    away = shutil.copytree(both, tmp_path / "far/from/it")
    record(away, 3)
    assert seeds(away) == {0: 0, 2: 2} and len(read_every_frame(away)) == 15


def test_a_dataset_that_lacks_a_video_is_refused_before_an_episode_runs(root):
    (video,) = root.rglob("*.mp4")
    video.unlink()
    assert f"{video} is missing" in record(root, 5, code=2) and not (root / "UNFINISHED.txt").exists()


def test_a_changed_action_or_a_lost_file_is_not_taken_for_an_edit(root):
    import pandas

    (file,) = root.glob("data/*/*.parquet")
    rows = pandas.read_parquet(file)
    rows.at[45, "action"] = np.float32([1, 1])
    rows.to_parquet(file)
    assert "episode 1 (seed 1000001) differs at step 5" in run("replay", f"--dataset.root={root}", code=1)
    rows[:120].to_parquet(file)
    with pytest.raises(UsageError, match="damaged"):
        seeds(root)


def test_other_encoder_settings_and_an_episode_of_one_frame_leave_every_frame_readable(tmp_path):
    hevc = "--dataset.rgb_encoder.vcodec=hevc"
    record(tmp_path, 1, hevc, steps=1)
    record(tmp_path, 3, hevc, "--dataset.rgb_encoder.preset=ultrafast", "--dataset.rgb_encoder.g=30", steps=12)
    assert read_every_frame(tmp_path) == [0] + [1] * 12 + [2] * 12
    assert read_json(tmp_path / "meta/stats.json")["observation.image"]["count"][0] > 0


def _spoil_joined_videos():
    from lerobot.datasets import aggregate

    join = aggregate.concatenate_video_files

    def join_badly(inputs, output, **options):
        # Only the real merge is spoilt, and not its rehearsal.
        join(inputs[:1] if ".recording" in str(output) else inputs, output, **options)

    aggregate.concatenate_video_files = join_badly


def test_no_saved_episode_is_deleted_unless_the_merged_dataset_reads_back(root):
    before = files(root / "videos")
    assert "but all are kept" in record(root, 6, before=_spoil_joined_videos, code=1)
    assert files(root / "videos") == before and len(list(root.glob(".recording/parts/*"))) == 2
    record(root, 6)
    assert len(read_every_frame(root)) == 170


def test_a_depth_map_is_recorded(tmp_path):
    env = ["--robot.env.type=broken", "--robot.env.discover_packages_path=broken_envs", "--robot.env.fault=depth"]
    record(tmp_path, 1, *env, steps=1)
    record(tmp_path, 3, *env, steps=2)
    depth, stored = columns(open_dataset(tmp_path))["observation.depth"], open_dataset(tmp_path).meta.stats
    assert depth.shape == (5, 6, 8) and depth[:, 0, 0].tolist() == [0, 0, 1, 0, 1] and len(keys(tmp_path)) == 3
    np.testing.assert_allclose(stored["observation.depth"]["mean"], depth.mean(axis=(0, 1)), rtol=1e-5)


def test_what_the_encoder_cannot_take_is_refused_before_the_first_episode(tmp_path):
    odd = ["--robot.env.type=reach_arm", "--robot.env.discover_packages_path=reach_arm"]
    odd += ["--robot.env.observation_height=65", "--dataset.rgb_encoder.vcodec=h264"]
    output = record(tmp_path, 1, *odd, code=2)
    assert "cannot store these observations" in output and "(65, 128, 3)" in output and not files(tmp_path)
