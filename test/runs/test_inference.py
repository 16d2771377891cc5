"""`--inference.type` and `--sim.latency_ms=measured`. test_machine.py has the queue's rules step by step."""

import csv
import shutil

import numpy as np
import pytest
from dataset_checks import keys
from harness import PUSHT, drop_last_episode, elsewhere, episodes, essence, read_json, run
from policy_servers import free_port, server_flags, start_server

import lerobot_sim_ros

SHORT = ["eval", "--eval.n_episodes=2", "--eval.max_episode_steps=20", "--torch_threads=1"]


def actions_by_cell(folder):
    cells = {}
    for episode in episodes(folder):
        cells.setdefault((episode.key.inference or "sync", episode.key.latency_ms), []).append(
            episode.actions.tobytes()
        )
    return cells


@pytest.mark.long
def test_async_depends_neither_on_workers_nor_on_the_policys_speed_and_is_an_axis(quirky, tmp_path):
    flags = [*SHORT, *quirky, "--eval.n_episodes=3", "--eval.batch_size=2", "--sim.latency_ms=100,300"]
    whole, grown = tmp_path / "whole", tmp_path / "grown"
    slow = ["--policy.quirk=slow", "--policy.amount=0.05"]
    output = run(*flags, *slow, "--inference.type=sync,async", "--workers=2", "--videos=1", f"--output_dir={whole}")
    flags += ["--workers=1", f"--output_dir={grown}", "--resume=true"]
    run(*flags)
    run(*flags, "--inference.type=sync,async")
    assert essence(grown) == essence(whole) and len({x[0] for x in actions_by_cell(whole).values()}) == 4
    assert "queue_threshold: the stored run has null, but this command has 1" in run(
        *flags, "--inference.type=sync,async", "--inference.queue_threshold=1", code=2
    )

    results = lerobot_sim_ros.load_results(whole)
    # Of 4 actions, 2 are left when async asks. After the first inference, 300 ms hold 1 step of every 3.
    assert [(x.inference, x.held_share) for x in results.cells] == [
        ("sync", 0.2),
        ("sync", 0.45),
        ("async", 0.05),
        ("async", 0.4),
    ]
    assert (
        "async, 300 ms" in output
        and "chunk jump" in output
        and "Holds and jumps" in (whole / "report.html").read_text()
    )
    cell = results.cell(inference="async", latency_ms=100)
    assert cell.folder == whole / "cells/nominal_async_100ms" and cell.episodes[0].video.name.endswith(
        "async_100ms.mp4"
    )
    # After one held step come 3 actions, and then 2 of each chunk.
    changes = [np.linalg.norm(np.diff(x.actions.reshape(20, 2)[1:], axis=0), axis=1) for x in episodes(whole)[6:9]]
    assert cell.chunk_jump == pytest.approx(np.mean([each[2::2] for each in changes]))
    rows = list(csv.DictReader((whole / "episodes.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[6]["inference"], float(rows[6]["chunk_jump"])) == ("async", pytest.approx(changes[0][2::2].mean()))
    assert "identical: 6 episodes" in run("replay", whole, "--inference=async")
    assert "identical: 3 episodes" in run("replay", cell.folder)
    assert "sync in A, async in B" in run("compare", results.cells[0].folder, cell.folder)


@pytest.mark.parametrize("options", [{}, {"kind": "diffusion", "n_obs_steps": 1}], ids=["act", "diffusion"])
def test_async_at_threshold_0_is_sync(options, checkpoint, tmp_path):
    flags = [*SHORT, *PUSHT, f"--policy.path={checkpoint('pusht', **options)}", "--policy.n_action_steps=3"]
    flags += ["--inference.type=sync,async", "--inference.queue_threshold=0", "--sim.latency_ms=0,200"]
    run(*flags, "--workers=1", f"--output_dir={tmp_path}")
    cells = actions_by_cell(tmp_path)
    assert cells["async", 0] == cells["sync", 0] != cells["sync", 200] == cells["async", 200]


def _rtc_by_hand(path, task, seed, delay, threshold, steps):
    import gym_pusht  # noqa: F401
    import gymnasium
    import torch
    from lerobot.envs import prepare_canonical_observation
    from lerobot.policies import RTCConfig, make_pre_post_processors
    from lerobot.policies.rtc.action_queue import ActionQueue
    from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy
    from lerobot.utils.random_utils import set_seed

    torch.set_num_threads(1)
    policy = SmolVLAPolicy.from_pretrained(path).eval()
    before, after = make_pre_post_processors(policy.config, path)
    policy.config.rtc_config = config = RTCConfig(execution_horizon=5, max_guidance_weight=7.0)
    policy.init_rtc_processor()
    env = gymnasium.make("gym_pusht/PushT-v0", obs_type="pixels_agent_pos")
    seen, _ = env.reset(seed=seed)
    set_seed(seed)
    queue, awaited, played = ActionQueue(config), None, []

    def land(step):
        nonlocal awaited
        if awaited and awaited[0] == step:
            queue.merge(*awaited[1:3], delay, awaited[3])
            awaited = None

    for step in range(steps):
        land(step)
        if awaited is None and queue.qsize() <= threshold:
            arrays = {"observation.image": seen["pixels"][None], "observation.state": np.float32([seen["agent_pos"]])}
            prefix = queue.get_left_over() if queue.qsize() else None
            if prefix is not None:
                prefix = torch.cat([prefix, prefix[-1:].repeat(5, 1)])[:5]
            with torch.no_grad():
                batch = before({**prepare_canonical_observation(arrays), "task": [task]})
                chunk = policy.predict_action_chunk(
                    batch, inference_delay=0 if prefix is None else delay, prev_chunk_left_over=prefix
                )
                awaited = step + delay, chunk[0].clone(), after(chunk)[0], queue.get_action_index()
            land(step)
        action = queue.get()
        played.append(action.numpy() if action is not None else played[-1] if played else np.float32(seen["agent_pos"]))
        seen, *_ = env.step(played[-1])
    return np.array(played).tobytes()


@pytest.fixture
def smolvla(tiny_smolvla, tmp_path):
    """With chunks of 8, of which sync and async play 6."""
    folder = shutil.copytree(tiny_smolvla, tmp_path / "policy")
    text = (folder / "config.json").read_text()
    text = text.replace('"chunk_size": 4', '"chunk_size": 8').replace('"n_action_steps": 4', '"n_action_steps": 6')
    (folder / "config.json").write_text(text)
    return folder


def test_rtc_equals_lerobots_functions_driven_by_hand(smolvla, tmp_path):
    flags = [*SHORT, *PUSHT, f"--policy.path={smolvla}", "--sim.latency_ms=0,200,500"]
    rtc = ["--inference.rtc.execution_horizon=5", "--inference.rtc.max_guidance_weight=7", "--eval.batch_size=2"]
    output = run(*flags, "--inference.type=rtc,sync,async", *rtc, "--workers=1", f"--output_dir={tmp_path / 'all'}")
    assert "at batch size 1" in output
    cells = actions_by_cell(tmp_path / "all")
    task = episodes(tmp_path / "all")[0].task
    for delay in (0, 2, 5):  # At a delay of 5 steps, the queue runs empty.
        assert cells["rtc", 100 * delay][1] == elsewhere(_rtc_by_hand, smolvla, task, 1001, delay, 4, 20)
    run(*flags, "--inference.type=sync,async", f"--output_dir={tmp_path / 'without'}", "--workers=1")
    assert actions_by_cell(tmp_path / "without").items() < cells.items()
    assert "identical: 18 episodes" in run("replay", tmp_path / "all")


def test_lerobots_server_does_rtc_as_by_hand(smolvla, tmp_path):
    rtc = {"execution_horizon": 5, "max_guidance_weight": 7.0}
    modes = ["chunk", "rtc_guided"]
    start_server("lerobot", port := free_port(), smolvla, tmp_path, seed=1001, supported_modes=modes, rtc=rtc)
    flags = [*SHORT, *PUSHT, *server_flags("lerobot", port), "--inference.type=async,rtc"]
    flags += ["--sim.latency_ms=200,900"]  # The second latency is longer than a chunk.
    run(*flags, "--sim_timeout_s=100", f"--output_dir={tmp_path / 'out'}")
    for guided, delay in zip(episodes(tmp_path / "out")[5::2], (2, 9), strict=True):
        assert guided.actions.tobytes() == elsewhere(_rtc_by_hand, smolvla, guided.task, 1001, delay, 4, 20)


def _in_memory(path, folder):
    import torch
    from lerobot.policies import make_pre_post_processors
    from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy

    torch.set_num_threads(1)
    policy = SmolVLAPolicy.from_pretrained(path)
    before, after = make_pre_post_processors(policy.config, path)
    settings = {"env.type": "pusht", "eval.n_episodes": 2, "eval.max_episode_steps": 20, "output_dir": str(folder)}
    settings |= {"inference.type": "rtc", "inference.rtc.execution_horizon": 5, "sim.latency_ms": 200}
    lerobot_sim_ros.evaluate(settings, policy, preprocessor=before, postprocessor=after)
    return policy.config.rtc_config


def test_a_policy_in_memory_does_rtc_and_is_left_as_it_was(smolvla, tmp_path):
    assert elsewhere(_in_memory, smolvla, tmp_path / "memory") is None
    flags = ["--inference.type=rtc", "--inference.rtc.execution_horizon=5", "--sim.latency_ms=200"]
    run(*SHORT, *PUSHT, f"--policy.path={smolvla}", *flags, "--workers=1", f"--output_dir={tmp_path / 'saved'}")
    assert essence(tmp_path / "memory") == essence(tmp_path / "saved")


@pytest.mark.parametrize(
    ("policy", "flags", "cause"),
    [
        (
            {"kind": "diffusion"},
            ["--inference.type=sync,async"],
            "diffusion policy cannot run with --inference.type=async",
        ),
        ({}, ["--inference.type=rtc"], "act policy cannot run with --inference.type=rtc"),
        (
            {},
            ["--inference.type=sync,async", "--inference.queue_threshold=4"],
            "below the length of a chunk, which is 4",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_any_episode(policy, flags, cause, checkpoint, tmp_path):
    agent = "--agent=random" if policy is None else f"--policy.path={checkpoint('pusht', **policy)}"
    assert cause in run(*SHORT, *PUSHT, agent, *flags, "--workers=1", f"--output_dir={tmp_path}", code=2)
    assert not (tmp_path / "journal.jsonl").exists()


def test_a_measured_latency_is_stored_and_used_again(quirky, tmp_path):
    out = tmp_path / "out"
    flags = [*SHORT, *quirky, "--policy.quirk=slow", "--policy.amount=0.12", "--inference.type=async"]
    flags += ["--eval.max_episode_steps=8", "--sim.latency_ms=0,measured", f"--output_dir={out}"]
    output = run(*flags)
    measured_ms, before = read_json(out / "metrics.json")["provenance"]["measured_latency_ms"], essence(out)
    assert measured_ms > 120 and f"Measured latency: {measured_ms:g} ms" in output
    assert [episode.key.latency_ms for episode in episodes(out)] == [0, 0, measured_ms, measured_ms]
    drop_last_episode(out)
    assert "Timing the policy" not in run(*flags, "--resume=true") and essence(out) == before


def test_a_recording_keeps_its_measured_latency(tmp_path):
    flags = ["record", "--robot.env.type=pusht", "--agent=random", "--sim.latency_ms=measured", "--resume=true"]
    flags += ["--eval.max_episode_steps=4", "--dataset.repo_id=test/timed", f"--dataset.root={tmp_path / 'data'}"]
    assert "Timing the policy" in run(*flags, "--dataset.num_episodes=1")
    assert "Timing the policy" not in run(*flags, "--dataset.num_episodes=2")
    first, second = keys(tmp_path / "data")
    assert first.latency_ms == second.latency_ms > 0
