"""What results and datasets say about an episode is what happened."""

import numpy as np
import pytest
from dataset_checks import columns, open_dataset
from harness import BROKEN, episodes, journaled, read_json, run

from lerobot_sim_ros.storage.datasets.layout import Index


def test_a_blow_up_that_mujoco_would_hide_ends_the_episode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log into the working folder.
    flags = [*BROKEN, "--env.fault=unstable"]
    output = run("eval", *flags, "--agent=random", "--eval.n_episodes=2", "--workers=1", f"--output_dir={tmp_path}")
    assert [(episode.outcome, episode.steps) for episode in episodes(tmp_path)] == [("unstable", 4)] * 2
    assert "blow up in 2 episode(s)" in output and "BADQVEL" in (tmp_path / "report.html").read_text()
    assert "identical" in run("replay", tmp_path, *flags)


def test_a_rerun_is_listed_through_a_resume_and_a_merge_and_a_resume_adds_no_time(tmp_path):
    out, hiccup = tmp_path / "out", {"HICCUP": str(tmp_path / "happened")}
    flags = ["eval", *BROKEN, "--env.fault=hiccup", "--agent=random", "--eval.n_episodes=3", f"--output_dir={out}"]
    run(*flags, "--workers=2", env=hiccup)
    first = read_json(out / "metrics.json")
    (rerun,) = first["reruns"]
    assert rerun["reason"].startswith("The simulator failed in step 3: OSError: cannot read …/happened")
    run(*flags, "--resume=true", env=hiccup)
    run("merge", out, f"--output_dir={tmp_path / 'merged'}")
    for metrics in (read_json(out / "metrics.json"), read_json(tmp_path / "merged/metrics.json")):
        assert metrics["reruns"] == [rerun] and metrics["effort"]["eval_s"] == first["effort"]["eval_s"]


@pytest.mark.long
def test_a_libero_recording_has_starts_of_its_own_and_keeps_its_setting(tmp_path):
    scene = ["type=libero", "task=libero_goal", "task_ids=[0]", "observation_height=64", "observation_width=64"]
    flags = ["record", *(f"--robot.env.{flag}" for flag in scene), "--agent=random", "--dataset.repo_id=test/libero"]
    flags += ["--eval.max_episode_steps=1", "--workers=1", f"--dataset.root={tmp_path}", "--resume=true"]

    def plans_stored_starts():
        return '\\"init_states\\": true' in run(*flags, "--print_plan=true")

    run(*flags, "--dataset.num_episodes=2")
    assert not plans_stored_starts() and "identical: 1" in run("replay", f"--dataset.root={tmp_path}", "--episodes=1")
    index = Index.read(tmp_path)
    (options,) = (description["settings"]["sim"]["kwargs"] for description in index.descriptions.values())
    assert options["init_states"] is False
    options["init_states"] = True  # A recording of format 1 has this setting.
    index.write(tmp_path)
    assert plans_stored_starts()


def test_a_dataset_names_the_agent_of_each_episode(checkpoint, tmp_path):
    flags = ["record", "--robot.env.type=pusht", "--dataset.repo_id=test/mixed", f"--dataset.root={tmp_path}"]
    flags += ["--eval.max_episode_steps=3", "--resume=true"]
    run(*flags, "--agent=random", "--dataset.num_episodes=1")
    run(*flags, f"--policy.path={checkpoint('pusht')}", "--dataset.num_episodes=2", "--allow=fps")
    first, second = (entry["agent"] for entry in read_json(tmp_path / "meta/sim_episodes.json")["episodes"])
    assert first == {"kind": "random"} and (second["kind"], second["type"]) == ("checkpoint", "act")
    assert second["allowed"] == ["fps"]
    assert len(second["sha256"]) == 64 and second["path"] == f"…/{checkpoint('pusht').name}"


def test_the_statistics_are_those_of_the_rows_and_frames(pusht_recording):
    dataset = open_dataset(pusht_recording[1])
    for name, column in columns(dataset).items():
        values, stored = column.reshape(len(dataset), -1).astype(float), dataset.meta.stats[name]
        expected = {key: getattr(values, key)(axis=0) for key in ("min", "max", "mean", "std")}
        expected |= {f"q{percent:02d}": np.percentile(values, percent, axis=0) for percent in (1, 10, 50, 90, 99)}
        for key, value in {**expected, "count": [160]}.items():
            np.testing.assert_allclose(stored[key], value, rtol=1e-6, atol=1e-9, err_msg=f"{name} {key}")
    pixels = np.stack([dataset[index]["observation.image"].numpy() for index in range(0, 160, 4)])
    stored = dataset.meta.stats["observation.image"]
    np.testing.assert_allclose(stored["mean"].ravel(), pixels.mean(axis=(0, 2, 3)), atol=0.02)
    np.testing.assert_allclose(stored["q50"].ravel(), np.median(pixels, axis=(0, 2, 3)), atol=0.02)


def test_an_env_that_never_reports_success_gets_no_score(tmp_path):
    flags = ["eval", *BROKEN, "--env.fault=silent", "--agent=random", "--eval.n_episodes=1", f"--output_dir={tmp_path}"]
    assert "--allow=unreported_success" in run(*flags, code=2) and journaled(tmp_path) == 0
    assert "is_success is nan" in run(*flags, "--env.fault=nan", code=1) and journaled(tmp_path) == 0
