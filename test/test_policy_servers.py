"""Policy servers as agents, through whole runs."""

import signal
from dataclasses import dataclass

import numpy as np
import pytest
from dataset_checks import columns, open_dataset
from harness import PUSHT, drop_last_episode, episodes, essence, files, journaled, read_json, run, start
from policy_servers import Act, Noting, free_port, server_flags, start_server

from lerobot_sim_ros.agents.servers.address import KEY_VARIABLE

EVAL = ["eval", *PUSHT, "--eval.n_episodes=6", "--eval.max_episode_steps=24", "--torch_threads=1"]
TIMINGS = ["--inference.type=sync,async", "--sim.latency_ms=200"]


@pytest.fixture(scope="session")
def local(shared, checkpoint):
    """The essence of the checkpoint's own episodes, when it plays 3 of its 4 actions."""
    flags = [*EVAL, *TIMINGS, f"--policy.path={checkpoint('pusht')}", "--policy.n_action_steps=3"]
    return essence(shared("local_act", lambda out: run(*flags, f"--output_dir={out}")))


@pytest.mark.parametrize("kind", ["openpi", "vla_eval", "lerobot"])
def test_a_server_gives_its_checkpoints_episodes_though_it_comes_late_and_is_killed(kind, local, checkpoint, tmp_path):
    port, out = free_port(), tmp_path / "out"
    served = (checkpoint("pusht"), tmp_path) if kind == "lerobot" else (Act(checkpoint("pusht")),)
    flags = [*EVAL, *TIMINGS, *server_flags(kind, port), "--policy_server.replan_steps=3", "--bag=full"]
    process = start(*flags, f"--workers={1 if kind == 'lerobot' else 2}", f"--output_dir={out}")
    process.until(lambda: f"Waiting for the {kind} server" in process.output)
    start_server(kind, port, *served, last_request=18).wait(code=-signal.SIGKILL)
    process.until(lambda: f"Waiting for the {kind} server" in process.output.partition("Starting pusht")[2])
    assert 0 < journaled(out) < 12
    start_server(kind, port, *served)
    output = process.wait()
    assert essence(out) == local
    assert "The agent was not seeded" in output and "no preset" in output and "Traceback" not in output
    assert [episode.stats.rendered_steps for episode in episodes(out)] == [25] * 12  # the full bag looks at each
    assert not any(b"127.0.0.1" in content for content in files(out).values())
    metrics = read_json(out / "metrics.json")
    assert "the connection was lost" in str(metrics["reruns"])
    assert ("sha256:" in str(metrics["settings"]["agent"]["server"])) == (kind == "lerobot")


def test_a_server_that_buffers_its_chunks_sees_every_step_and_cannot_be_timed(checkpoint, tmp_path):
    port = free_port()
    start_server("vla_eval", port, Act(checkpoint("pusht")), chunk_size=3)
    flags = [*EVAL, "--eval.n_episodes=2", "--eval.max_episode_steps=10", "--workers=1"]
    run(*flags, f"--policy.path={checkpoint('pusht')}", "--policy.n_action_steps=3", f"--output_dir={tmp_path / 'a'}")
    flags += server_flags("vla_eval", port)
    run(*flags, f"--output_dir={tmp_path / 'b'}")
    assert essence(tmp_path / "b") == essence(tmp_path / "a")  # so the buffer is emptied between episodes
    metrics = read_json(tmp_path / "b/metrics.json")
    assert metrics["policy_latency_ms"] is None and metrics["cells"][0]["chunk_jump"] is None
    for flag in ("--inference.type=sync,async", "--sim.latency_ms=0,100", "--policy_server.replan_steps=2"):
        assert "one action at a time" in run(*flags, flag, f"--output_dir={tmp_path / 'c'}", code=2)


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
    assert "replan_steps: null against 2" in run(*flags, "--policy_server.replan_steps=2", code=2)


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


def test_a_server_is_recorded(local, checkpoint, tmp_path):
    port, root = free_port(), tmp_path / "data"
    start_server("openpi", port, Act(checkpoint("pusht")))
    flags = ["record", "--robot.env.type=pusht", *server_flags("openpi", port), "--policy_server.replan_steps=3"]
    flags += ["--inference.type=async", "--sim.latency_ms=200", "--seed=1000", "--eval.max_episode_steps=24"]
    process = start(*flags, "--dataset.repo_id=test/served", "--dataset.num_episodes=2", f"--dataset.root={root}")
    notice = process.until(lambda: "".join(path.read_text() for path in root.glob("[!.]*.*")))
    process.wait()
    assert '--policy_server.endpoint="${POLICY_SERVER_ENDPOINT:?' in notice
    assert np.float32(columns(open_dataset(root))["action"]).tobytes() == local[6][2] + local[7][2]
    assert not any(b"127.0.0.1" in content for content in files(tmp_path).values())


def test_lerobots_server_must_fit(checkpoint, tmp_path):
    port = free_port()
    flags = [*EVAL, *server_flags("lerobot", port), f"--output_dir={tmp_path / 'out'}"]
    assert "one lerobot_server agent" in run(*flags, "--workers=2", code=2)
    start_server("lerobot", port, checkpoint("pusht"), tmp_path, semantics="my-own")
    assert "supported_modes lack rtc_guided" in run(*flags, "--inference.type=rtc", code=2)
    refusal = run(*flags, code=2)
    assert "Its semantics are my-own" in refusal and 'semantics: "pusht-position-v1"' in refusal


def test_a_server_that_comes_back_as_another_stops_the_run_and_its_resume(tmp_path):
    port, steady = free_port(), Noting(tmp_path / "seen", np.full((12, 2), 99))
    flags = [*EVAL, *server_flags("vla_eval", port), "--workers=1", "--resume=true", f"--output_dir={tmp_path / 'out'}"]
    process = start(*flags)
    start_server("vla_eval", port, steady, last_request=3).wait(code=-signal.SIGKILL)
    start_server("vla_eval", port, steady, params={"send_state": True})
    assert "now serves another policy" in process.wait(code=2)
    assert "agent.server.observation_params.send_state" in run(*flags, "--allow=changed_agent", code=2)
