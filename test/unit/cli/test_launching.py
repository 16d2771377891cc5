"""Launch files pass their arguments on to the program, and they need only ROS."""

import ast
import sys
from xml.etree import ElementTree

from harness import ROOT

from lerobot_sim_ros.cli.flags.commands import COMMANDS, EVAL
from lerobot_sim_ros.cli.launching import as_arguments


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
    ours = ["--env.type=pusht", "--seed=3", "--eval.n_episode=1"]  # The last flag is then refused as misspelt.
    assert as_arguments(EVAL, configurations, included=True) == ours
    assert as_arguments(EVAL, configurations, included=False) == [*ours, "--robot_ip=10", "--camera.fps=30"]


def test_a_launch_file_passes_the_domain_on():
    given = {"ros_domain_id": "7", "ros_namespace": "/cell"}
    assert as_arguments(COMMANDS["sim"], given, included=False) == ["--ros_domain_id=7"]
