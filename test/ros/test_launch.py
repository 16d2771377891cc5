"""eval.launch.py under launch_testing. test_plan.py covers its plan where `launch` is missing."""

import json
import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="ROS 2's launch packages are on no registry; source a ROS install")


def test_the_eval_launch_file_runs_and_ends_by_itself(tmp_path):
    from launch.actions import IncludeLaunchDescription
    from launch_testing.actions import ReadyToTest
    from launch_testing.asserts import assertExitCodes
    from launch_testing.loader import TestRun
    from launch_testing.test_runner import LaunchTestRunner

    from launch import LaunchDescription

    def description():
        arguments = {"env.type": "pusht", "agent": "random", "eval.n_episodes": "2", "output_dir": str(tmp_path)}
        path = str(Path(__file__).parents[2] / "launch/eval.launch.py")
        return LaunchDescription([ReadyToTest(), IncludeLaunchDescription(path, launch_arguments=arguments.items())])

    class AfterShutdown(unittest.TestCase):
        def test_exit_code(self, proc_info):
            assertExitCodes(proc_info, process="evaluator")

    class WhileRunning(unittest.TestCase):
        def test_reports(self, proc_output):
            proc_output.assertWaitFor("Results:", stream="stdout", timeout=300)

    suites = (unittest.defaultTestLoader.loadTestsFromTestCase(case) for case in (WhileRunning, AfterShutdown))
    (result,) = LaunchTestRunner([TestRun("eval", description, {}, *suites)]).run().values()
    assert result.wasSuccessful()
    assert json.loads((tmp_path / "eval_info.json").read_text())["overall"]["n_episodes"] == 2
