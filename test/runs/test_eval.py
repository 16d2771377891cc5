"""An evaluation writes its scores and its provenance, and they depend on neither workers nor shards."""

import shutil
from pathlib import Path

import av
import pytest
from harness import (
    ARM,
    PUSHT,
    drop_last_episode,
    episodes,
    essence,
    installed,
    read_json,
    run,
    scores,
)


def test_the_installed_command_scores_an_expert_and_says_how(tmp_path):
    flags = ["--env.type=metaworld", "--env.task=reach-v3,door-open-v3", "--agent=expert", "--eval.n_episodes=2"]
    output = installed("eval", *flags, "--fail_below=100", "--output_dir=.", cwd=tmp_path).wait()
    assert "4/4" in output and "Open a door" in output and "privileged" in output
    metrics = read_json(tmp_path / "metrics.json")
    assert metrics["privileged"] and not metrics["smoke"] and metrics["effort"]["rendered_steps"] == 0
    assert metrics["settings"]["simulator"]["versions"]["mujoco"] == "3.3.7"
    assert metrics["overall"]["pc_success_ci95"] == pytest.approx([51.0, 100], abs=0.05)


def test_provenance(pusht_run):
    metrics = read_json(pusht_run[1] / "metrics.json")
    provenance = metrics["provenance"]
    assert metrics["smoke"] and metrics["settings"]["max_episode_steps"] == 24
    assert len(provenance["checkpoint"]["sha256"]) == 64 and provenance["device"] == "cpu"
    assert provenance["torch_threads"] >= 1 and provenance["packages"]["lerobot"] == "0.7.1"
    assert 0 < metrics["policy_latency_ms"]["median"] <= metrics["policy_latency_ms"]["p99"]


def test_scores_do_not_depend_on_workers(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    output = run("eval", *flags, "--workers=3", f"--output_dir={tmp_path}")
    assert "--eval.batch_size=6 would be faster" in output.splitlines()[-1]
    provenance = read_json(tmp_path / "metrics.json")["provenance"]
    assert (provenance["workers"], provenance["batch_size"], provenance["renderers"]) == (3, 1, ["pygame"])
    assert essence(tmp_path) == essence(undisturbed) and scores(tmp_path) == scores(undisturbed)


def test_a_hub_id_is_pinned_to_its_commit(checkpoint, tmp_path):
    """From the Hub's cache, so that nothing is downloaded."""
    repository, commit = Path.home() / ".cache/huggingface/hub/models--someone--tiny", "ab" * 20
    shutil.copytree(checkpoint("pusht"), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    flags = [*PUSHT, "--policy.path=someone/tiny", "--eval.n_episodes=1", "--eval.max_episode_steps=4"]
    run("eval", *flags, f"--output_dir={tmp_path}")
    assert read_json(tmp_path / "metrics.json")["provenance"]["checkpoint"]["revision"] == commit


def test_results_are_never_overwritten_or_mixed(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    folder = shutil.copytree(undisturbed, tmp_path / "run")
    flags = ["eval", *flags, f"--output_dir={folder}"]
    assert "already holds results" in run(*flags, code=2)
    output = run(*flags, "--resume=true", "--seed=5", "--policy.num_inference_steps=3", code=2)
    assert "seed: the stored run has 1000, but this command has 5" in output and "num_inference_steps" in output
    for name in ("journal.jsonl", "eval_info.json", "bag/bag_0.mcap"):
        assert (folder / name).read_bytes() == (undisturbed / name).read_bytes()


def test_gate_metrics_and_videos(tmp_path):
    flags = [*ARM, "--agent=random", "--eval.n_episodes=3", "--eval.max_episode_steps=5", "--videos=2"]
    assert "below --fail_below=90" in run("eval", *flags, "--fail_below=90", f"--output_dir={tmp_path}", code=1)
    info = read_json(tmp_path / "eval_info.json")
    first = info["per_task"][0]["metrics"]["per_episode"][0]
    assert first["metrics"]["distance_m"] == -episodes(tmp_path)[0].rewards[-1]
    assert len(info["overall"]["video_paths"]) == 2
    with av.open(tmp_path / info["overall"]["video_paths"][0]) as video:
        assert [(time_step.width, time_step.height) for time_step in video.decode(video=0)] == [(256, 96)] * 6


def test_shards_merge_into_the_whole_run(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    a, b, other = (tmp_path / name for name in ("a", "b", "other"))
    for folder, extra in ((a, ["--shard=0/2"]), (b, ["--shard=1/2"]), (other, ["--shard=1/2", "--seed=3"])):
        run("eval", *flags, *extra, "--workers=1", f"--output_dir={folder}")
    merged = f"--output_dir={tmp_path / 'merged'}"
    assert "gap: 1/2" in run("merge", a, merged, code=2)
    assert "overlap" in run("merge", a, a, b, merged, code=2)
    assert f"seed: {a} has 1000, but {other} has 3" in run("merge", a, other, merged, code=2)
    run("merge", b, a, merged)
    assert scores(tmp_path / "merged") == scores(undisturbed)
    shard_times = [read_json(folder / "eval_info.json")["overall"]["eval_s"] for folder in (a, b)]
    assert read_json(tmp_path / "merged/eval_info.json")["overall"]["eval_s"] == pytest.approx(sum(shard_times))
    assert "identical: 6 episodes" in run("replay", tmp_path / "merged")
    drop_last_episode(b)
    assert "lacks 1 episodes" in run("merge", a, b, f"--output_dir={tmp_path / 'partial'}", code=2)
