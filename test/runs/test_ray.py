"""A run on Ray has the episodes of a local run, and keeps to the limits of each machine."""

from pathlib import Path

import pytest
from harness import (
    PUSHT,
    Process,
    essence,
    join_host,
    read_json,
    small_shared_memory,
)


def _evaluate_on_a_large_ray_machine(host, folder, in_batches, *arguments):
    """Ray is told of 40 cores. Docker's /dev/shm holds two workers."""
    import ray
    from ray.cluster_utils import Cluster
    from ray.util.placement_group import placement_group

    from lerobot_sim_ros.cli import main

    join_host(host)
    small_shared_memory()
    options = {"num_cpus": 40, "object_store_memory": 100_000_000, "plasma_directory": "/tmp"}
    cluster = Cluster(initialize_head=True, head_node_args={**options, "include_dashboard": False})
    try:
        command = [*arguments, f"--ray.address={cluster.address}"]
        realtime = ["--sim.mode=realtime", "--sim.speed=10", f"--output_dir={folder / 'realtime'}"]
        batches = ["eval", *in_batches, command[-1], f"--output_dir={folder / 'batches'}"]
        code = main([*command, f"--output_dir={folder / 'lockstep'}"]) or main([*command, *realtime])
        ray.init(address=cluster.address)
        ray.get(placement_group([{"CPU": 39}], lifetime="detached").ready())  # Another user takes all cores but one.
        ray.shutdown()
        return code or main([*batches, "--sim_timeout_s=120"])
    finally:
        cluster.shutdown()


@pytest.mark.long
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
    assert workers == [2, 1, 1]  # On the one free core, a batch's sims share a process.
