"""Bad flags are refused before any node starts, with one message that gives the choices or the fix."""

import pytest
from harness import (
    PUSHT,
    files,
    refused,
    run_here,
)

from lerobot_sim_ros.cli.flags.commands import COMMANDS
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.errors import UsageError

RANDOM = ["--agent=random", "--eval.n_episodes=2"]
SHORT = ["eval", "--eval.n_episodes=2", "--eval.max_episode_steps=20", "--torch_threads=1"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--env.type=pushy", *RANDOM], ["Did you mean pusht?", "metaworld"]),
        ([*PUSHT, "--env.colour=red", *RANDOM], ["--env.colour", "--env.obs_type"]),
        ([*PUSHT, "--env.episode_length=long", *RANDOM], ["episode_length"]),
        ([*PUSHT, "--eval.n_episode=3", "--agent=random"], ["Did you mean --eval.n_episodes?"]),
        ([*PUSHT, "--eval.recording=true", *RANDOM], ["--eval.recording is not supported"]),
        ([*PUSHT, "--agent=random", "--eval.n_episodes=0"], ["whole number"]),
        (PUSHT, ["--policy.path", "--agent"]),
        ([*PUSHT, "--agent=expert"], ["no scripted expert", "metaworld"]),
        ([*PUSHT, "--policy.path=/no/such/folder"], ["not a folder"]),
        ([*PUSHT, "--policy.path=nobody/nothing"], ["the Hub download failed"]),
        (["--env.type=isaaclab_arena", *RANDOM], ["batched env", "use_native_batch=false"]),
        (["--env.type=gym_manipulator", *RANDOM], ["real-robot"]),
        (["--env.type=libero", "--agent=random", "--eval.n_episodes=51"], ["50 stored start states", "init_states"]),
        (["--env.type=metaworld", "--env.task=easy,reach-v3", *RANDOM], ["reach-v3 twice"]),
        ([*PUSHT, *RANDOM, "--sim.mode=realtime", "--sim.latency_ms=50"], ["cannot be used with --sim.mode=realtime"]),
    ],
)
def test_bad_flags(flags, expected, tmp_path):
    output = refused(tmp_path, *flags, runner=run_here)
    assert all(text in output for text in expected), output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([*PUSHT, "--sim.conditions=color:1"], "Did you mean colour?"),
        ([*PUSHT, "--sim.conditions=image_noise:4"], "needs a level from 1 to 3"),
        ([*PUSHT, "--sim.conditions=push:1+push:2"], "names push twice"),
    ],
)
def test_a_wrong_condition_is_refused_by_name(flags, message, tmp_path):
    flags = ["eval", *flags, "--agent=random", "--workers=1", f"--output_dir={tmp_path / 'out'}"]
    assert message in run_here(*flags, code=2)
    assert not (tmp_path / "out").exists()


def test_a_condition_that_yaml_reads_as_a_mapping_is_explained(tmp_path):
    (tmp_path / "eval.yaml").write_text("env.type: pusht\nagent: random\nsim.conditions: [nominal, camera: 2]")
    assert "without a space after its colon" in run_here("eval", f"--config_path={tmp_path / 'eval.yaml'}", code=2)


@pytest.mark.parametrize(
    ("policy", "flags", "cause"),
    [
        ({}, ["--inference.type=rtc", "--inference.rtc.horizon=4"], "Unknown flag '--inference.rtc.horizon'"),
        (None, ["--inference.type=async"], "not the random agent"),
        (None, ["--inference.queue_threshold=1"], "needs --inference.type"),
        (None, ["--inference.type=async", "--sim.mode=realtime"], "cannot be used with --sim.mode=realtime"),
        (None, ["--sim.latency_ms=measured", "--shard=0/2"], "cannot be used with --shard"),
    ],
)
def test_what_cannot_work_is_refused_before_any_episode(policy, flags, cause, checkpoint, tmp_path):
    agent = "--agent=random" if policy is None else f"--policy.path={checkpoint('pusht', **policy)}"
    assert cause in run_here(*SHORT, *PUSHT, agent, *flags, f"--output_dir={tmp_path}", code=2)
    assert not (tmp_path / "journal.jsonl").exists()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--agent=random", "--robot_profile=aloha"], "--robot_profile is for your own node"),
        (["--agent=random", "--agent_command=true"], "exactly one of"),
        (["--agent=external", "--agent_restart=true"], "needs --agent_command"),
        (["--agent=external", "--workers=2"], "Use --agent_command to start one per sim"),
        (["--agent=external", "--sim.command_hz=5", "--sim.mode=realtime"], "is for lockstep"),
        (["--agent=external", "--sim.command_hz=5", "--sim.latency_ms=100"], "cannot be used with a node on a timer"),
        (["--agent_command=true", "--workers=2", "--ros_domain_id=7"], "each worker needs its own"),
        (["--agent_command=true", "--ray.address=auto"], "this machine only"),
        (["--agent=external", "--robot_profile=so101"], "shipped profiles: aloha, libero, metaworld"),
    ],
)
def test_flags_that_do_not_go_together(flags, complaint):
    with pytest.raises(UsageError, match=complaint):
        resolve_eval(parse(COMMANDS["eval"], [*PUSHT, *flags]))


def test_another_programs_journal_is_not_an_empty_one_of_ours(tmp_path):
    (tmp_path / "journal.jsonl").write_text('{"day": 1}\n')
    flags = ["eval", *PUSHT, "--agent=random", f"--output_dir={tmp_path}"]
    assert "another program" in run_here(*flags, code=2) and list(files(tmp_path).values()) == [b'{"day": 1}\n']


@pytest.mark.parametrize("domain", ["abc", "-1", "232", "233", "1.5", "010"])
def test_a_bad_domain_is_named(domain, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    output = run_here("eval", *PUSHT, *RANDOM, f"--output_dir={tmp_path}", code=2)
    assert f"ROS_DOMAIN_ID='{domain}'" in output


@pytest.mark.parametrize("name", ["run[1]", "a::b", "what?/data"])
def test_a_folder_that_lerobot_cannot_open_is_refused(name, tmp_path):
    flags = ["record", "--robot.env.type=pusht", "--agent=random", "--dataset.repo_id=test/push", "--resume=true"]
    output = run_here(*flags, f"--dataset.root={tmp_path / name}", code=2)
    assert "lerobot cannot open a dataset in" in output and not files(tmp_path)
