"""An evaluation's results, whatever happens to its processes."""

import os
import shutil
import signal
import time
from pathlib import Path

import av
import psutil
import pytest
from harness import (
    ARM,
    PUSHT,
    ROOT,
    drop_last_episode,
    episodes,
    essence,
    installed,
    journaled,
    read_json,
    run,
    scores,
    small_shared_memory,
    start,
    until,
)

from lerobot_sim_ros.ros.transport import remove_dead_segments

ENDLESS = ["eval", *PUSHT, "--agent=random", "--eval.n_episodes=5000", "--eval.max_episode_steps=20"]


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


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting /dev/shm takes root")
def test_workers_are_lowered_to_fit_dockers_shared_memory(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    output = run(
        "eval", *flags, "--workers=6", "--verbose=true", f"--output_dir={tmp_path}", before=small_shared_memory
    )
    assert "Using 5 of --workers=6: /dev/shm" in output and "RTPS" not in output  # Fast DDS's complaints
    assert essence(tmp_path) == essence(undisturbed)


def test_a_hub_id_is_pinned_to_its_commit(checkpoint, tmp_path):
    """From the Hub's cache, so that nothing is downloaded."""
    repository, commit = Path.home() / ".cache/huggingface/hub/models--someone--tiny", "ab" * 20
    shutil.copytree(checkpoint("pusht"), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    flags = [*PUSHT, "--policy.path=someone/tiny", "--eval.n_episodes=1", "--eval.max_episode_steps=4"]
    run("eval", *flags, f"--output_dir={tmp_path}")
    assert read_json(tmp_path / "metrics.json")["provenance"]["checkpoint"]["revision"] == commit


@pytest.mark.parametrize("victim", ["sim", "policy", "evaluator"])
def test_a_killed_node_changes_no_score(victim, pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    flags = ["eval", *flags, "--workers=1", f"--output_dir={tmp_path}"]
    process = start(*flags)
    process.until(lambda: journaled(tmp_path) >= 2)  # an episode reaches the bag after the journal
    time.sleep(0.05)
    process.nodes(victim)[0].kill()
    if victim == "evaluator":
        assert "--resume=true" in process.wait(code=1)
        finished = [episode.episode_id for episode in episodes(tmp_path)]
        assert len(finished) < 6 and "identical" in run("replay", tmp_path / "bag")
        with (tmp_path / "journal.jsonl").open("ab") as journal:
            journal.write(b'{"episode_id": "torn')
        run(*flags, "--resume=true")
        assert [episode.episode_id for episode in episodes(tmp_path)][: len(finished)] == finished
    else:
        assert f"The {victim} node" in process.wait()
    assert essence(tmp_path) == essence(undisturbed) and scores(tmp_path) == scores(undisturbed)


def test_results_are_never_overwritten_or_mixed(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    folder = shutil.copytree(undisturbed, tmp_path / "run")
    flags = ["eval", *flags, f"--output_dir={folder}"]
    assert "already holds results" in run(*flags, code=2)
    output = run(*flags, "--resume=true", "--seed=5", "--policy.num_inference_steps=3", code=2)
    assert "seed: 1000 against 5" in output and "num_inference_steps" in output
    for name in ("journal.jsonl", "eval_info.json", "bag/bag_0.mcap"):
        assert (folder / name).read_bytes() == (undisturbed / name).read_bytes()


def test_a_simulator_that_keeps_crashing_stops_the_run_and_scores_nothing(tmp_path):
    flags = ["--env.type=broken", "--env.discover_packages_path=broken_envs", "--env.fault=crash", "--agent=random"]
    output = run("eval", *flags, "--eval.n_episodes=1", f"--output_dir={tmp_path}", code=1)
    assert "the same error twice" in output and "the solver blew up" in output
    assert journaled(tmp_path) == 0 and not (tmp_path / "eval_info.json").exists()


def test_gate_metrics_and_videos(tmp_path):
    flags = [*ARM, "--agent=random", "--eval.n_episodes=3", "--eval.max_episode_steps=5", "--videos=2"]
    assert "below --fail_below=90" in run("eval", *flags, "--fail_below=90", f"--output_dir={tmp_path}", code=1)
    info = read_json(tmp_path / "eval_info.json")
    first = info["per_task"][0]["metrics"]["per_episode"][0]
    assert first["metrics"]["distance_m"] == -episodes(tmp_path)[0].rewards[-1]
    assert len(info["overall"]["video_paths"]) == 2
    with av.open(tmp_path / info["overall"]["video_paths"][0]) as video:
        assert [(time_step.width, time_step.height) for time_step in video.decode(video=0)] == [(256, 96)] * 6


def test_two_runs_stay_on_loopback_hear_only_themselves_and_leave_nothing(tmp_path, monkeypatch):
    folders = tmp_path / "interrupted", tmp_path / "killed"
    # Fast DDS would load this file from the working folder, and it would ask a discovery server.
    shutil.copy(ROOT / "config/fastdds_network.xml", tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml")
    monkeypatch.chdir(tmp_path)
    server = {"ROS_DISCOVERY_SERVER": "127.0.0.1:11899"}
    interrupted, killed = (start(*ENDLESS, "--workers=1", f"--output_dir={out}", env=server) for out in folders)
    interrupted.until(lambda: min(map(journaled, folders)) >= 3)
    assert "Another run is writing" in run(
        *ENDLESS, "--workers=1", "--resume=true", f"--output_dir={folders[0]}", code=2
    )
    nodes = [*interrupted.nodes(), *killed.nodes()]
    addresses = {socket.laddr.ip for node in nodes for socket in node.net_connections("inet")}
    assert len(nodes) == 6 and addresses == {"127.0.0.1"}
    segments = {
        Path(mapped.path)
        for node in killed.nodes()
        for mapped in node.memory_maps()
        if mapped.path.startswith("/dev/shm/fastrtps_") and "port" not in mapped.path
    }

    interrupted.signal(signal.SIGINT)
    assert "--resume=true" in interrupted.wait(code=130)
    killed.signal(signal.SIGKILL)
    until(lambda: not any(node.is_running() and node.status() != psutil.STATUS_ZOMBIE for node in nodes))
    assert segments
    until(lambda: remove_dead_segments() or not any(segment.exists() for segment in segments))  # as the next run does
    assert essence(folders[0])[:3] == essence(folders[1])[:3]
    assert "again" not in interrupted.output + killed.output and (folders[0] / "bag/metadata.yaml").exists()


def test_shards_merge_into_the_whole_run(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    a, b, other = (tmp_path / name for name in ("a", "b", "other"))
    for folder, extra in ((a, ["--shard=0/2"]), (b, ["--shard=1/2"]), (other, ["--shard=1/2", "--seed=3"])):
        run("eval", *flags, *extra, "--workers=1", f"--output_dir={folder}")
    merged = f"--output_dir={tmp_path / 'merged'}"
    assert "gap: 1/2" in run("merge", a, merged, code=2)
    assert "overlap" in run("merge", a, a, b, merged, code=2)
    assert "seed: 1000 against 3" in run("merge", a, other, merged, code=2)
    run("merge", b, a, merged)
    assert scores(tmp_path / "merged") == scores(undisturbed)
    shard_times = [read_json(folder / "eval_info.json")["overall"]["eval_s"] for folder in (a, b)]
    assert read_json(tmp_path / "merged/eval_info.json")["overall"]["eval_s"] == pytest.approx(sum(shard_times))
    assert "identical: 6 episodes" in run("replay", tmp_path / "merged")
    drop_last_episode(b)
    assert "lacks 1 episodes" in run("merge", a, b, f"--output_dir={tmp_path / 'partial'}", code=2)
