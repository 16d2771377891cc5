"""Simulators behind a real lerobot-env-server on loopback."""

import json
import signal
import socket
import sys

import pytest
from harness import PUSHT, Process, as_flags, episodes, essence, journaled, run, start
from policy_servers import free_port

from lerobot_sim_ros.core.manifest import local_benchmarks


def _env_server(*arguments):
    from lerobot.scripts import lerobot_env_server

    sys.argv = ["lerobot-env-server", *arguments]
    lerobot_env_server.main()


def serve(folder, name, **options):
    from lerobot.envs import make_env_config

    port = free_port()
    endpoint = f"tcp/127.0.0.1:{port}"
    config = {"deployment": name, "sim": make_env_config(name, **options).sim_settings()}
    (folder / "server.json").write_text(json.dumps({**config, "zenoh": {"listen_endpoints": [endpoint]}}))
    server = Process(_env_server, f"--config_path={folder / 'server.json'}")

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    server.until(listening)
    return server, f"--env.server.endpoint={endpoint}"


@pytest.mark.parametrize("name", ["pusht", "metaworld"])
def test_served_equals_local(name, checkpoint, tmp_path):
    entry = local_benchmarks()[name]
    _, endpoint = serve(tmp_path, name, **entry.smoke)
    flags = ["eval", f"--env.type={name}", *as_flags("env.", entry.smoke), "--eval.n_episodes=2", "--workers=1"]
    flags += [
        f"--policy.path={checkpoint(name, kind='diffusion')}",
        f"--eval.max_episode_steps={entry.max_episode_steps}",
    ]
    flags += ["--sim.conditions=nominal,image_noise:1+state_noise:2+action_noise:2"] * (name == "pusht")
    run(*flags, f"--output_dir={tmp_path / 'local'}")
    run(*flags, endpoint, f"--output_dir={tmp_path / 'served'}")
    assert essence(tmp_path / "served") == essence(tmp_path / "local")
    assert "identical" in run("replay", tmp_path / "served")  # The replay builds the simulator locally.
    assert "127.0.0.1" not in (tmp_path / "served/metrics.json").read_text()


def test_another_environment_is_refused_and_a_dead_server_is_an_error(tmp_path):
    server, endpoint = serve(tmp_path, "pusht")
    flags = ["eval", *PUSHT, endpoint, "--env.server.handshake_timeout_s=2", "--agent=random"]
    flags += [f"--output_dir={tmp_path / 'out'}"]
    output = run(*flags, "--env.episode_length=50", code=2)
    assert "max_episode_steps: the server has 300, but this command has 50" in output
    assert "another environment" in run(*flags, "--env.fps=20", code=2)
    process = start(*flags, "--eval.max_episode_steps=50", "--sim_timeout_s=15")
    process.until(lambda: journaled(tmp_path / "out"))
    server.signal(signal.SIGKILL)
    output = process.wait(code=1)  # A request that was under way blocks the sim for two minutes.
    assert "The simulator failed" in output or "has been silent for 15 s" in output
    assert {episode.steps for episode in episodes(tmp_path / "out")} == {50}
    assert not (tmp_path / "out/eval_info.json").exists()


def test_a_served_simulator_that_counts_its_resets_runs_in_order_only(tmp_path):
    options = {**local_benchmarks()["libero"].smoke, "task_ids": [0]}
    _, endpoint = serve(tmp_path, "libero", **options)
    flags = ["eval", "--env.type=libero", *as_flags("env.", options), endpoint, "--agent=random"]
    flags += ["--eval.n_episodes=1", "--eval.max_episode_steps=2", f"--output_dir={tmp_path / 'out'}"]
    for flag in ("--resume=true", "--workers=2", "--shard=0/2"):
        assert "must run its episodes once and in order" in run(*flags, flag, code=2)
    run(*flags)
    assert "cannot be simulated again" in run("replay", tmp_path / "out", code=2)
