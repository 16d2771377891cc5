"""Several machines, as network namespaces that the tests make."""

import os
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest
from harness import (
    PUSHT,
    ROOT,
    Process,
    command,
    essence,
    journaled,
    read_json,
    run,
    scores,
    small_shared_memory,
    until,
)
from test_standard import EXTERNAL, on_our_messages  # noqa: F401

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces takes root")


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@pytest.fixture
def hosts():
    names = [f"lsr{uuid.uuid4().hex[:8]}" for _ in range(2)]
    for name in names:
        ip(f"netns add {name}")
    try:
        ip(f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}")
        for number, name in enumerate(names, start=1):
            for words in (f"addr add 10.77.0.{number}/24 dev wire", "link set wire up", "link set lo up"):
                ip(f"-n {name} {words}")
            ip(f"-n {name} route add default dev wire")
        yield names
    finally:
        for name in names:
            ip(f"netns delete {name}")


def _on_host(name, *arguments):
    from lerobot_sim_ros.cli import main

    with open(f"/run/netns/{name}") as namespace:
        os.setns(namespace.fileno(), os.CLONE_NEWNET)
    return main(arguments)


def test_only_with_network_true_do_two_machines_find_each_other(hosts, on_our_messages, tmp_path):  # noqa: F811
    node = ["ip", "netns", "exec", hosts[1], sys.executable, ROOT / "examples/policy_node.py"]
    command(*node, env={"LEROBOT_SIM_ROS_NETWORK": "true"})
    Process(_on_host, hosts[0], *EXTERNAL, "--network=true", f"--output_dir={tmp_path / 'open'}").wait()
    assert essence(tmp_path / "open") == essence(on_our_messages)
    closed = Process(_on_host, hosts[0], *EXTERNAL, "--timeout_s=1.5", f"--output_dir={tmp_path / 'closed'}")
    assert "No action for step 0" in closed.wait(code=1)


def _evaluate_on_two_ray_nodes(host, folder, *arguments):
    from ray.cluster_utils import Cluster

    from lerobot_sim_ros.cli import main

    with open(f"/run/netns/{host}") as namespace:  # Ray listens on every interface
        os.setns(namespace.fileno(), os.CLONE_NEWNET)
    small = {"num_cpus": 1, "object_store_memory": 100_000_000, "memory": 4_000_000_000}
    cluster = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    doomed = cluster.add_node(**small)

    def kill_a_node():
        until(lambda: journaled(folder) >= 12, timeout=300)
        cluster.remove_node(doomed, allow_graceful=False)

    threading.Thread(target=kill_a_node, daemon=True).start()
    try:
        return main([*arguments, f"--ray.address={cluster.address}", f"--output_dir={folder}"])
    finally:
        cluster.shutdown()


def test_a_ray_node_killed_in_mid_run_changes_no_score(hosts, tmp_path):
    flags = ["eval", *PUSHT, "--agent=random", "--eval.n_episodes=40", "--eval.max_episode_steps=60"]
    run(*flags, f"--output_dir={tmp_path / 'local'}")
    scratch = Path("/tmp") / hosts[0]  # short, for Ray's socket paths
    environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": str(scratch)}
    output = Process(_evaluate_on_two_ray_nodes, hosts[0], tmp_path / "ray", *flags, env=environment).wait()
    assert "Its Ray worker was lost" in output and journaled(tmp_path / "ray") == 40
    metrics = read_json(tmp_path / "ray/metrics.json")
    assert metrics["provenance"]["workers"] == 2 and metrics["reruns"][0]["reason"] == "Its Ray worker was lost"
    assert essence(tmp_path / "ray") == essence(tmp_path / "local") and scores(tmp_path / "ray") == scores(
        tmp_path / "local"
    )


def _evaluate_on_a_large_ray_machine(host, folder, in_batches, *arguments):
    """Ray is told of 40 cores. Docker's /dev/shm holds two workers."""
    import ray
    from ray.cluster_utils import Cluster
    from ray.util.placement_group import placement_group

    from lerobot_sim_ros.cli import main

    with open(f"/run/netns/{host}") as namespace:
        os.setns(namespace.fileno(), os.CLONE_NEWNET)
    small_shared_memory()
    options = {"num_cpus": 40, "object_store_memory": 100_000_000, "plasma_directory": "/tmp"}
    cluster = Cluster(initialize_head=True, head_node_args={**options, "include_dashboard": False})
    try:
        command = [*arguments, f"--ray.address={cluster.address}"]
        realtime = ["--sim.mode=realtime", "--sim.speed=10", f"--output_dir={folder / 'realtime'}"]
        batches = ["eval", *in_batches, command[-1], f"--output_dir={folder / 'batches'}"]
        code = main([*command, f"--output_dir={folder / 'lockstep'}"]) or main([*command, *realtime])
        ray.init(address=cluster.address)
        ray.get(placement_group([{"CPU": 39}], lifetime="detached").ready())  # another user's
        ray.shutdown()
        return code or main([*batches, "--sim_timeout_s=120"])
    finally:
        cluster.shutdown()


def test_ray_runs_a_grid_in_batches_and_keeps_each_machines_limits_and_the_defaults_of_one_worker(
    hosts, grid, tmp_path
):
    flags = ["eval", *PUSHT, "--agent=random", "--eval.n_episodes=6", "--eval.max_episode_steps=20"]
    environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": str(Path("/tmp") / hosts[0])}
    environment["RAY_enable_worker_prestart"] = environment["RAY_prestart_worker_first_driver"] = "0"
    Process(_evaluate_on_a_large_ray_machine, hosts[0], tmp_path, grid[0], *flags, env=environment).wait()
    assert essence(tmp_path / "batches") == essence(grid[1])
    workers = [
        read_json(tmp_path / name / "metrics.json")["provenance"]["workers"]
        for name in ("lockstep", "realtime", "batches")
    ]
    assert workers == [2, 1, 1]  # on the one free core, a batch's sims share a process
