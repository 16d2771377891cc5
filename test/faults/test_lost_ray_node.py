"""A Ray node that is lost in the middle of a run changes no score."""

import threading
from pathlib import Path

import pytest
from harness import (
    PUSHT,
    Process,
    essence,
    join_host,
    journaled,
    read_json,
    run,
    scores,
    until,
)


def _evaluate_on_two_ray_nodes(host, folder, *arguments):
    from ray.cluster_utils import Cluster

    from lerobot_sim_ros.cli import main

    join_host(host)  # Ray listens on every interface.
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


@pytest.mark.long
def test_a_ray_node_killed_in_mid_run_changes_no_score(hosts, tmp_path):
    flags = ["eval", *PUSHT, "--agent=random", "--eval.n_episodes=40", "--eval.max_episode_steps=60"]
    run(*flags, f"--output_dir={tmp_path / 'local'}")
    scratch = Path("/tmp") / hosts[0]  # Ray's socket paths must be short.
    environment = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": str(scratch)}
    output = Process(_evaluate_on_two_ray_nodes, hosts[0], tmp_path / "ray", *flags, env=environment).wait()
    assert "Its Ray worker was lost" in output and journaled(tmp_path / "ray") == 40
    metrics = read_json(tmp_path / "ray/metrics.json")
    assert metrics["provenance"]["workers"] == 2 and metrics["reruns"][0]["reason"] == "Its Ray worker was lost"
    assert essence(tmp_path / "ray") == essence(tmp_path / "local") and scores(tmp_path / "ray") == scores(
        tmp_path / "local"
    )
