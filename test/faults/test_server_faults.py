"""A policy server that fails costs a retry or stops the run, and never changes a score."""

import signal
from dataclasses import dataclass

import numpy as np
from harness import PUSHT, drop_last_episode, episodes, files, read_json, run, start
from policy_servers import Noting, free_port, server_flags, start_server

from lerobot_sim_ros.agents.servers.address import KEY_VARIABLE

EVAL = ["eval", *PUSHT, "--eval.n_episodes=6", "--eval.max_episode_steps=24", "--torch_threads=1"]


@dataclass
class Faulty:
    """Goes wrong in its own way at each of some requests, and is otherwise steady."""

    port: int
    count: int = 0

    def __call__(self, request):
        self.count += 1
        good = np.full((4, 2), 100, np.float32)
        if self.count == 2:
            raise ValueError(f"secret-key is out of memory at 127.0.0.1:{self.port} in /home/somebody/model.py")
        return {6: good * np.nan, 10: good[:, :1], 14: None, 18: good[0]}.get(self.count, good)


def test_a_bad_reply_runs_the_episode_again_and_neither_key_nor_address_is_stored(tmp_path):
    port, key = free_port(), {KEY_VARIABLE: "secret-key"}
    start_server("openpi", port, Faulty(port))
    flags = ["eval", *PUSHT, *server_flags("openpi", port), "--eval.n_episodes=5", "--eval.max_episode_steps=8"]
    run(*flags, "--workers=1", f"--output_dir={tmp_path}", env=key)
    assert [(e.steps, set(e.actions), e.stats.rendered_steps) for e in episodes(tmp_path)] == [(8, {100}, 2)] * 5
    reasons = [rerun["reason"] for rerun in read_json(tmp_path / "metrics.json")["reruns"]]
    causes = ("out of memory", "NaN", "shape (4, 1)", "connection was lost", "shape (2,)")
    assert all(cause in reason for cause, reason in zip(causes, reasons, strict=True))
    stored = b"".join(files(tmp_path).values())
    assert not any(secret in stored for secret in (b"secret-key", b"127.0.0.1", b"somebody"))
    drop_last_episode(tmp_path)
    flags += [f"--output_dir={tmp_path}", "--resume=true"]
    output = run(*flags, "--policy_server.replan_steps=2", code=2)
    assert "replan_steps: the stored run has null, but this command has 2" in output


def test_a_server_that_stays_down_stops_the_run_and_one_with_other_chunks_is_noticed(tmp_path):
    """It dies at the run's last request. The other workers are idle then, and must not use up that episode's tries."""
    port = free_port()
    flags = ["eval", *PUSHT, *server_flags("openpi", port), "--eval.n_episodes=4", "--eval.max_episode_steps=8"]
    flags += ["--workers=4", f"--output_dir={tmp_path}", "--resume=true"]
    start_server("openpi", port, Noting(tmp_path / "seen", np.ones((4, 2))), last_request=7)
    assert f"Waited 15 s for the openpi server at ws://127.0.0.1:{port}" in run(*flags, "--sim_timeout_s=15", code=1)
    start_server("openpi", port, Noting(tmp_path / "seen", np.ones((3, 2))))
    assert "chunks differed in length" in run(*flags, "--allow=unverified_agent")
    (rerun,) = read_json(tmp_path / "metrics.json")["reruns"]
    assert "at step 4: the connection was lost" in rerun["reason"]


def test_a_server_that_comes_back_as_another_stops_the_run_and_its_resume(tmp_path):
    port, steady = free_port(), Noting(tmp_path / "seen", np.full((12, 2), 99))
    flags = [*EVAL, *server_flags("vla_eval", port), "--workers=1", "--resume=true", f"--output_dir={tmp_path / 'out'}"]
    process = start(*flags)
    start_server("vla_eval", port, steady, last_request=3).wait(code=-signal.SIGKILL)
    start_server("vla_eval", port, steady, params={"send_state": True})
    assert "now serves another policy" in process.wait(code=2)
    assert "agent.server.observation_params.send_state" in run(*flags, "--allow=changed_agent", code=2)
