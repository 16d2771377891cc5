"""An evaluation keeps its scores when its processes are killed or its machine is short of shared memory."""

import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
from harness import (
    PUSHT,
    ROOT,
    cells,
    episodes,
    essence,
    fresh_namespace,
    journaled,
    read_json,
    run,
    scores,
    small_shared_memory,
    start,
    training_run,
    until,
)
from probe import Probe

from lerobot_sim_ros.core.system import host
from lerobot_sim_ros.ros.node import OBSERVATION
from lerobot_sim_ros.ros.transport import remove_dead_segments
from lerobot_sim_ros.storage.bags.contents import Bag

ENDLESS = ["eval", *PUSHT, "--agent=random", "--eval.n_episodes=5000", "--eval.max_episode_steps=20"]


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting /dev/shm takes root")
def test_workers_are_lowered_to_fit_dockers_shared_memory(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    output = run(
        "eval", *flags, "--workers=6", "--verbose=true", f"--output_dir={tmp_path}", before=small_shared_memory
    )
    assert (
        "Using 5 instead of --workers=6: /dev/shm" in output and "RTPS" not in output
    )  # Fast DDS tags its errors with RTPS.
    assert essence(tmp_path) == essence(undisturbed)


@pytest.mark.parametrize("victim", ["sim", "policy", "evaluator"])
def test_a_killed_node_changes_no_score(victim, pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    flags = ["eval", *flags, "--workers=1", f"--output_dir={tmp_path}"]
    process = start(*flags)
    process.until(lambda: journaled(tmp_path) >= 2)  # An episode reaches the bag after the journal.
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


def test_a_simulator_that_keeps_crashing_stops_the_run_and_scores_nothing(tmp_path):
    flags = ["--env.type=broken", "--env.discover_packages_path=broken_envs", "--env.fault=crash", "--agent=random"]
    output = run("eval", *flags, "--eval.n_episodes=1", f"--output_dir={tmp_path}", code=1)
    assert "the same error twice" in output and "the solver blew up" in output
    assert journaled(tmp_path) == 0 and not (tmp_path / "eval_info.json").exists()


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
    # The next run would remove the dead segments in the same way.
    until(lambda: remove_dead_segments() or not any(segment.exists() for segment in segments))
    assert essence(folders[0])[:3] == essence(folders[1])[:3]
    assert "again" not in interrupted.output + killed.output and (folders[0] / "bag/metadata.yaml").exists()


@pytest.mark.skipif(host.usable_cores() // host.threads_in_a_core() < 2, reason="two lanes take two cores")
@pytest.mark.parametrize("victim", ["sim", "lane"])
def test_a_kill_changes_no_episode_and_a_dead_sim_costs_only_its_own(victim, batch_run, tmp_path):
    flags, whole = batch_run
    # A process for each of 8 sims. The policy is stopped for a moment, so that the kill comes in mid-episode.
    process = start("eval", *flags, "--workers=8", f"--output_dir={tmp_path}")
    process.until(lambda: (tmp_path / "journal.jsonl").exists())
    (policy,) = process.nodes("policy")
    lanes = policy.children()
    assert len(lanes) == 2
    policy.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    (process.nodes("sim")[1] if victim == "sim" else lanes[0]).kill()  # A lane takes its policy node with it.
    policy.send_signal(signal.SIGCONT)
    assert "Starting it again" in process.wait() and "Two agents" not in process.output
    assert essence(tmp_path) == essence(whole)
    if victim == "sim":
        assert [rerun["key"]["episode_index"] for rerun in read_json(tmp_path / "metrics.json")["reruns"]] == [1]


def test_shards_and_a_kill_change_no_cell(grid, train, tmp_path):
    flags, whole = grid
    for name in "02":
        run("eval", *flags, f"--shard={name}/3", "--workers=1", f"--output_dir={tmp_path / name}")
    middle = ["eval", *flags, "--shard=1/3", "--workers=2", "--resume=true", f"--output_dir={tmp_path / '1'}"]
    process = start(*middle)  # This shard has episodes of both agents.
    process.until(lambda: journaled(tmp_path / "1") >= 1)
    process.signal(signal.SIGKILL)
    process.wait(-signal.SIGKILL)
    run(*middle)
    run("merge", *(tmp_path / name for name in "012"), f"--output_dir={tmp_path / 'merged'}")
    assert essence(tmp_path / "merged") == essence(whole) and cells(tmp_path / "merged") == cells(whole)
    early = training_run(tmp_path / "early", {"999": train / "checkpoints/999/pretrained_model"})
    run("eval", *flags, f"--policy.path={early}", "--shard=2/3", "--workers=1", f"--output_dir={tmp_path / 'e'}")
    output = run("merge", *(tmp_path / name for name in "01e"), f"--output_dir={tmp_path / 'mixed'}", code=2)
    assert "Resume each shard with the same --policy.path" in output


def test_a_policy_node_that_is_killed_in_a_later_agents_episode_goes_on_with_that_agent(checkpoint, tmp_path):
    train = training_run(tmp_path / "train", dict.fromkeys("12", checkpoint("pusht")))
    flags = [*PUSHT, f"--policy.path={train}", "--eval.n_episodes=2", "--eval.max_episode_steps=100", "--workers=2"]
    namespace = fresh_namespace()
    process = start("eval", *flags, "--torch_threads=1", f"--namespace={namespace}", f"--output_dir={tmp_path / 'out'}")
    with Probe(f"{namespace}/sim_0") as probe:
        steps = probe.collect(OBSERVATION)
        (policy,) = process.until(lambda: process.nodes("policy"))
        probe.until(lambda: steps and steps[-1].key.agent == "2" and steps[-1].step > 8, timeout=120)
        policy.kill()
    assert "The policy node died in mid-episode" in process.wait(timeout=120)
    rows = [row[1:] for row in essence(tmp_path / "out")]
    assert rows[:2] == rows[2:]


def test_a_full_bag_of_two_workers_survives_its_writers_death(pusht_run, tmp_path):
    flags, undisturbed = pusht_run
    process = start("eval", *flags, "--workers=2", "--bag=full", f"--output_dir={tmp_path}")
    process.until(lambda: journaled(tmp_path))
    process.nodes("bag_writer")[0].kill()
    process.wait()
    items = Bag(tmp_path).episodes
    assert essence(tmp_path) == essence(undisturbed) and (tmp_path / "bag/metadata.yaml").exists()
    assert {item.key.episode_index for item in items if item.has_frames} == set(range(6))
