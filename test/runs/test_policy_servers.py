"""Policy servers as agents, through whole runs."""

import signal

import numpy as np
import pytest
from dataset_checks import columns, open_dataset
from harness import PUSHT, episodes, essence, files, journaled, read_json, run, start
from policy_servers import Act, free_port, server_flags, start_server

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
    # The full bag needs the frame of every step.
    assert [episode.stats.rendered_steps for episode in episodes(out)] == [25] * 12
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
    # This shows that the server's buffer is emptied between episodes.
    assert essence(tmp_path / "b") == essence(tmp_path / "a")
    metrics = read_json(tmp_path / "b/metrics.json")
    assert metrics["policy_latency_ms"] is None and metrics["cells"][0]["chunk_jump"] is None
    for flag in ("--inference.type=sync,async", "--sim.latency_ms=0,100", "--policy_server.replan_steps=2"):
        assert "one action at a time" in run(*flags, flag, f"--output_dir={tmp_path / 'c'}", code=2)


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
    assert "Add rtc_guided to execution.supported_modes" in run(*flags, "--inference.type=rtc", code=2)
    refusal = run(*flags, code=2)
    assert "Its semantics are my-own" in refusal and 'semantics: "pusht-position-v1"' in refusal
