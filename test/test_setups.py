"""Ordinary shells, containers and installs."""

import ast
import json
import os
import signal
import sys
from xml.etree import ElementTree

import pytest
from harness import DDS_VARIABLES, PUSHT, ROOT, command, fresh_namespace, installed, printed_plan, run

from lerobot_sim_ros.cli.flags.commands import EVAL
from lerobot_sim_ros.cli.launching import as_words
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.ros.transport import PROFILE_VARIABLES, configure_dds
from lerobot_sim_ros.runtime.plan import NodeSpec

OUR_PROFILE = (ROOT / "config/fastdds_loopback.xml").read_text()
SHORT = ["--agent=random", "--eval.max_episode_steps=3", "--workers=1"]


@pytest.fixture
def environment(monkeypatch):
    """A copy that nothing else sees."""
    monkeypatch.setattr(os, "environ", {name: x for name, x in os.environ.items() if name not in DDS_VARIABLES})
    return os.environ


def test_each_command_runs_as_installed(tmp_path):
    """test_eval.py and test_checkpoints.py do so for `eval` and `convert`."""

    def output(*arguments):
        return installed(*arguments, cwd=tmp_path).wait()

    run("eval", *PUSHT, *SHORT, "--eval.n_episodes=2", "--videos=1", f"--output_dir={tmp_path / 'out'}")
    assert "0/2" in output("merge", "out", "--output_dir=merged")
    assert "No significant difference" in output("compare", "out", "merged")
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


@pytest.mark.parametrize("variable", PROFILE_VARIABLES)
def test_a_users_own_dds_profile_is_used_under_either_name(variable, environment, tmp_path):
    (tmp_path / "mine.xml").write_text(OUR_PROFILE.replace("\n", "\r\n"), encoding="utf-8-sig")
    environment |= {variable: str(tmp_path / "mine.xml"), "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    expected = environment | dict.fromkeys(PROFILE_VARIABLES, environment[variable])
    configure_dds()
    assert environment == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (OUR_PROFILE[:900], "line"),
        ("<CycloneDDS/>", "no <profiles>"),
        (OUR_PROFILE.replace("interfaceWhiteList", "interfaceWhitelist"), "interfaceWhitelist"),
    ],
    ids=["missing", "cut", "foreign", "misspelt"],
)
def test_a_profile_that_does_not_load_is_refused(content, cause, environment, tmp_path):
    if content:
        (tmp_path / "mine.xml").write_text(content)
    environment[PROFILE_VARIABLES[0]] = str(tmp_path / "mine.xml")
    with pytest.raises(UsageError, match=f"{PROFILE_VARIABLES[0]} names .*mine.xml.*{cause}"):
        configure_dds()


@pytest.mark.parametrize("domain", ["abc", "-1", "232", "233", "1.5", "010"])
def test_a_bad_domain_is_named(domain, tmp_path):
    output = run("eval", *PUSHT, *SHORT, f"--output_dir={tmp_path}", env={"ROS_DOMAIN_ID": domain}, code=2)
    assert f"ROS_DOMAIN_ID='{domain}'" in output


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


def imported(files):
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def test_launch_files_need_only_ros_and_package_xml_names_all_of_it():
    declared = {tag.text for tag in ElementTree.parse(ROOT / "package.xml").getroot() if tag.tag.endswith("depend")}
    sources = [file for file in (ROOT / "lerobot_sim_ros").rglob("*.py") if file.parent.name not in ("msg", "srv")]
    from_ros = {name for name in imported(sources) if name.endswith(("_msgs", "_srvs", "_interfaces", "rclpy"))}
    assert len(from_ros) > 5 and from_ros | imported((ROOT / "launch").glob("*.py")) <= declared


def test_a_launch_file_takes_its_own_arguments_from_among_its_includers():
    configurations = {"env.type": "pusht", "seed": "3", "job_name": "", "use_sim_time": "true", "eval.n_episode": "1"}
    configurations |= {"launch-prefix": "gdb", "robot_ip": "10", "camera.fps": "30"}
    ours = ["--env.type=pusht", "--seed=3", "--eval.n_episode=1"]  # the last is then refused as misspelt
    assert as_words(EVAL, configurations, included=True) == ours
    assert as_words(EVAL, configurations, included=False) == [*ours, "--robot_ip=10", "--camera.fps=30"]


def test_the_program_gives_a_launch_file_its_plan(tmp_path):
    request = {"configurations": {"env.type": "pusht", "agent": "random", "workers": "1"}, "included": False}
    (tmp_path / "request.json").write_text(json.dumps(request))
    assert "eval.n_episodes" in json.loads(run("--for_launch", "eval"))
    run("--for_launch", "eval", tmp_path)
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert [node["executable"] for node in plan["nodes"]] == ["sim", "policy", "evaluator"]
    assert f"{plan['nodes'][0]['namespace']}/sim:" in (tmp_path / "parameters.yaml").read_text()
