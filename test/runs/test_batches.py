"""An episode depends on the batch size, and never on its company. test_parity.py compares batches with lerobot-eval."""

import json
import shutil
from dataclasses import replace

import numpy as np
import psutil
import pytest
from harness import (
    PUSHT,
    Process,
    drop_last_episode,
    episodes,
    essence,
    journaled,
    lerobot_eval,
    read_json,
    run,
    scores,
    start,
)


def assert_near(ours, alone):
    """Another batch size changes low digits. Other noise would move PushT's targets by tens of pixels."""
    for episode, expected in zip(ours, alone, strict=True):
        np.testing.assert_allclose(episode[:8], expected[:8], atol=0.05)


def test_each_row_samples_what_its_episode_would_alone(batch_run, pusht_run):
    ours = [episode.actions for episode in episodes(batch_run[1]) if not episode.key.latency_ms]
    assert_near(ours, [episode.actions for episode in episodes(pusht_run[1])])
    assert np.abs(ours[0][:8] - ours[1][:8]).max() > 5
    held = [episode.stats.held_steps for episode in episodes(batch_run[1])]
    assert not any(held[:6]) and all(held[6:])
    assert read_json(batch_run[1] / "metrics.json")["settings"]["agent"]["batch_size"] == 4


def test_shards_split_between_batches_and_merge_into_the_whole_run(batch_run, tmp_path):
    flags, whole = batch_run
    for index in range(2):
        run("eval", *flags, f"--shard={index}/2", f"--workers={index + 2}", f"--output_dir={tmp_path / str(index)}")
    run("merge", tmp_path / "0", tmp_path / "1", f"--output_dir={tmp_path / 'merged'}")
    assert essence(tmp_path / "merged") == essence(whole) and scores(tmp_path / "merged") == scores(whole)
    run("eval", *flags, "--shard=1/4", f"--output_dir={tmp_path / 'short'}")
    assert essence(tmp_path / "short") == essence(whole)[4:6]
    assert "4 batch(es) of up to 4" in run("eval", *flags, "--shard=0/5", f"--output_dir={tmp_path / 'no'}", code=2)


def test_a_resume_keeps_the_batch_size_and_one_from_before_batches_stays_at_1(batch_run, pusht_run, tmp_path):
    flags, whole = batch_run
    folder = shutil.copytree(whole, tmp_path / "new")
    drop_last_episode(folder)
    resume = ["eval", *(flag for flag in flags if "batch_size" not in flag), "--resume=true", f"--output_dir={folder}"]
    assert "started at batch size 4" in run(*resume, "--eval.batch_size=2", code=2)
    assert "at batch size 4" in run(*resume) and essence(folder) == essence(whole)

    old = shutil.copytree(pusht_run[1], tmp_path / "old")
    header, *lines = (old / "journal.jsonl").read_text().splitlines(keepends=True)
    content = {**json.loads(header), "format_version": 1}
    del content["settings"]["agent"]["batch_size"]
    (old / "journal.jsonl").write_text("".join([json.dumps(content) + "\n", *lines]))
    for _ in range(2):  # The first resume rewrites the header in today's format.
        drop_last_episode(old)
        output = run("eval", *pusht_run[0], "--eval.batch_size=4", "--resume=true", f"--output_dir={old}")
        assert "did not use batches" in output and essence(old) == essence(pusht_run[1])


def test_a_recording_has_the_episodes_of_eval_and_keeps_its_batch_size_as_it_grows(batch_run, tmp_path):
    policy = next(flag for flag in batch_run[0] if flag.startswith("--policy.path"))
    flags = ["record", "--robot.env.type=pusht", policy, "--torch_threads=1", "--seed=1000", "--bag=full"]
    flags += ["--eval.max_episode_steps=24", "--dataset.repo_id=test/batch", f"--dataset.root={tmp_path / 'set'}"]
    process = start(*flags, "--eval.batch_size=4", "--dataset.num_episodes=4", "--workers=2")
    process.until(lambda: process.nodes("director"))
    assert len(process.nodes("sim")) == len(process.nodes("recorder")) == 2
    process.wait()
    assert "at batch size 4" in run(*flags, "--dataset.num_episodes=6", "--resume=true")
    assert "identical: 6 episodes" in run("replay", tmp_path / "set_bag")
    Process(_assert_actions, tmp_path / "set", [episode.actions for episode in episodes(batch_run[1])[:6]]).wait()


def _assert_actions(root, expected):
    from lerobot.datasets import LeRobotDataset

    rows = LeRobotDataset("test/batch", root=root).hf_dataset.with_format(None)[:]
    assert np.float32(rows["action"]).tobytes() == np.concatenate(expected).tobytes()


def test_a_smolvla_runs_in_a_batch_as_it_would_alone(tiny_smolvla, tmp_path):
    flags = [*PUSHT, f"--policy.path={tiny_smolvla}", "--eval.n_episodes=3", "--eval.max_episode_steps=8"]
    run("eval", *flags, "--eval.batch_size=2", f"--output_dir={tmp_path / 'ours'}")
    ours = [episode.actions for episode in episodes(tmp_path / "ours")]
    assert_near(ours, lerobot_eval(tmp_path / "theirs", *flags, seed_each=True)[1])
    assert np.abs(ours[0] - ours[1]).max() > 5


def _agents(flags, count=1):
    from lerobot_sim_ros.cli.flags.commands import EVAL
    from lerobot_sim_ros.cli.flags.parsing import parse
    from lerobot_sim_ros.cli.resolving.run import resolve_eval
    from lerobot_sim_ros.sim.opening import open_simulator

    spec = resolve_eval(parse(EVAL, flags))
    simulator = open_simulator(spec.benchmark.simulator)
    return spec.agent.make_for_batches(simulator.description, count, 1), simulator


def _rehearse_quirks(flags):
    from lerobot_sim_ros.core.errors import BatchRefused

    reasons = {
        "numpy": "NumPy's generator",
        "dropout": "torch's generator",
        "steps_first": "depends on the batch size",
        "one_for_all": "depends on the batch size",
        "interleaved": "change with the other rows",
        "mixes_rows": "change with the other rows",
        "single": "failed a trial",
    }
    for quirk, reason in reasons.items():
        with pytest.raises(BatchRefused, match=f"(?s){reason}.*--eval.batch_size=1"):
            _agents([*flags, f"--policy.quirk={quirk}", "--eval.batch_size=4"])
    with pytest.raises(BatchRefused, match="whose first axis is not the batch"):
        _agents([*flags, "--policy.quirk=steps_first", "--eval.batch_size=3"])
    _agents([*flags, "--policy.quirk=samples", "--eval.batch_size=4"])


def test_a_policy_whose_rows_would_depend_on_each_other_is_refused(quirky):
    Process(_rehearse_quirks, quirky).wait()


def _share_weights(flags):
    import torch

    from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation

    agents, simulator = _agents([*flags, "--policy.quirk=remembers", "--eval.batch_size=1"], count=2)
    key = EpisodeKey("PushT-v0", 0, 0, 0)
    observation, answers = Observation("", key, 0, simulator.reset(key, True)), []
    for agent in agents:
        agent.reset([key])
        answers.append(agent.act([observation])[0].actions.tobytes())
    assert answers[0] == answers[1]  # A buffer that an agent writes to is not shared.
    first, second = (agent._agent._calls.policy.state_dict(keep_vars=True) for agent in agents)
    assert any("running_mean" in name for name in first)
    assert all(torch._C._data_address(first[name]) == torch._C._data_address(second[name]) for name in first)


def test_agents_share_every_weight_and_buffer_but_no_state(quirky):
    Process(_share_weights, quirky).wait()


def _evaluate_at_a_guess(*flags):
    """As on a GPU, where the batch size is ours to choose."""
    from lerobot_sim_ros.cli.flags.commands import EVAL
    from lerobot_sim_ros.cli.flags.parsing import parse
    from lerobot_sim_ros.cli.handlers.runs import prepare
    from lerobot_sim_ros.runtime.plan import plan_eval
    from lerobot_sim_ros.runtime.run import execute

    spec = prepare(parse(EVAL, flags))
    return execute(replace(spec, agents=(spec.agent.with_batch(16, may_shrink=True),)), plan_eval)


def test_a_batch_beyond_the_memory_is_an_error_if_asked_for_and_is_lowered_if_guessed(quirky, tmp_path):
    # It reserves this much for each row, and touches none of it.
    flags = [*quirky, "--policy.quirk=hungry", f"--policy.amount={psutil.virtual_memory().available // 3}"]
    flags += ["--eval.n_episodes=16", "--eval.max_episode_steps=2", f"--output_dir={tmp_path / 'out'}"]
    output = run("eval", *flags, "--eval.batch_size=4", code=2)
    assert "A batch of 4 does not fit in the memory of cpu. A batch of 2 fits, so pass --eval.batch_size=2." in output
    assert journaled(tmp_path / "out") == 0
    assert "Continuing with a batch of 2" in Process(_evaluate_at_a_guess, *flags).wait()
    assert read_json(tmp_path / "out/metrics.json")["settings"]["agent"]["batch_size"] == 2


def test_waiting_for_other_sims_is_neither_a_timeout_nor_the_policys_latency(quirky, tmp_path):
    flags = [*quirky, "--policy.quirk=slow", "--policy.amount=0.8", "--eval.max_episode_steps=1", "--timeout_s=1.5"]
    run("eval", *flags, "--eval.n_episodes=6", "--workers=6", f"--output_dir={tmp_path / 'out'}")
    metrics = read_json(tmp_path / "out/metrics.json")
    assert metrics["reruns"] == [] and 800 < metrics["policy_latency_ms"]["median"] < 1600


@pytest.mark.parametrize(
    ("flags", "reason"), [(["--agent=random"], "Only a checkpoint"), (["--sim.mode=realtime"], "In real time")]
)
def test_where_there_can_be_no_batch_the_flag_is_a_note(flags, reason, checkpoint):
    agent = [] if "--agent=random" in flags else [f"--policy.path={checkpoint('pusht')}"]
    output = run("eval", *PUSHT, *flags, *agent, "--eval.batch_size=8", "--print_plan=true")
    assert f"no effect here. {reason}" in output and "workers.batch_size: 1\n" in output
