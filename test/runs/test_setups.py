"""Ordinary shells, containers and installs."""

import json
import signal
import subprocess
import sys

import pytest
from harness import PUSHT, command, fresh_namespace, installed, printed_plan, run
from made_up import flips, with_successes

from lerobot_sim_ros.runtime.plan import NodeSpec

SHORT = ["--agent=random", "--eval.max_episode_steps=3", "--workers=1"]


@pytest.mark.long
def test_each_command_runs_as_installed(tmp_path):
    """test_eval.py and test_checkpoint_runs.py do so for `eval` and `convert`."""

    def output(*arguments):
        return installed(*arguments, cwd=tmp_path).wait()

    run("eval", *PUSHT, *SHORT, "--eval.n_episodes=2", "--videos=1", f"--output_dir={tmp_path / 'out'}")
    assert "0/2" in output("merge", "out", "--output_dir=merged")
    assert "No significant difference" in output("compare", "out", "merged")
    with_successes(tmp_path / "merged", tmp_path / "better", [1001])
    compared = output("compare", "out", "better")
    assert "A: 0/2" in compared and "B: 1/2" in compared and flips(compared) == ([], [1001])
    dataset = ["--dataset.repo_id=test/installed", "--dataset.root=data", "--resume=true"]
    assert "Recorded 1 episodes" in output(
        "record", "--robot.env.type=pusht", *SHORT, *dataset, "--dataset.num_episodes=1"
    )
    assert "Wrote 3 episodes" in output("replay", "out", "--video=films", *dataset)
    assert "identical: 3 episodes" in output("replay", "--dataset.root=data")
    assert "ready" in output("list")
    (tmp_path / "observation.image.png").write_text("the user's")
    assert "observation.image_2.png" in output("check", *PUSHT, "--output_dir=.")
    assert (tmp_path / "observation.image.png").read_text() == "the user's"
    sim = installed("sim", *PUSHT, f"--namespace={fresh_namespace()}", cwd=tmp_path)
    sim.until(lambda: "is up" in sim.output)
    sim.signal(signal.SIGINT)
    sim.wait()


def test_a_home_folder_that_cannot_be_written(tmp_path):
    nowhere = {"HOME": "/proc/nobody"}
    run("eval", *PUSHT, *SHORT, "--eval.n_episodes=1", f"--output_dir={tmp_path / 'out'}", env=nowhere)
    flags = ["--robot.env.type=pusht", *SHORT, "--dataset.repo_id=test/homeless", "--dataset.num_episodes=1"]
    run("record", *flags, f"--dataset.root={tmp_path / 'data'}", env=nowhere)


def test_a_recorder_and_a_policy_wait_for_their_sim_as_long_as_they_are_told(tmp_path):
    namespace = fresh_namespace()
    flags = ["record", f"--attach={namespace}", "--dataset.repo_id=test/none", f"--dataset.root={tmp_path}"]
    assert "Waited 1 s" in run(*flags, "--sim_timeout_s=1", code=1)
    plan = printed_plan("eval", *PUSHT, *SHORT, f"--namespace={namespace}", "--sim_timeout_s=1")
    (tmp_path / "plan.yaml").write_text(plan)
    arguments = [*NodeSpec("policy", namespace, {}).arguments(), "--params-file", tmp_path / "plan.yaml"]
    assert "Waited 1 s" in command(sys.executable, "-m", "lerobot_sim_ros.ros.nodes", "policy", *arguments).wait(code=1)


def test_the_program_gives_a_launch_file_its_plan(tmp_path):
    request = {"configurations": {"env.type": "pusht", "agent": "random", "workers": "1"}, "included": False}
    (tmp_path / "request.json").write_text(json.dumps(request))
    assert "eval.n_episodes" in json.loads(run("--for_launch", "eval"))
    run("--for_launch", "eval", tmp_path)
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert [node["executable"] for node in plan["nodes"]] == ["sim", "policy", "evaluator"]
    assert f"{plan['nodes'][0]['namespace']}/sim:" in (tmp_path / "parameters.yaml").read_text()


def test_help_imports_nothing_heavy():
    code = "import sys; from lerobot_sim_ros.cli import main; main(['eval', '--help']); print(*sys.modules)"
    *text, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert "--fail_below" in "".join(text) and not {"torch", "numpy", "rclpy", "lerobot"} & set(modules.split())
