"""What a user's node or a server remembers does not leak into another episode, and its crash is no failure."""

import sys

import numpy as np
from harness import PUSHT, command, episodes, fresh_namespace, journaled, read_json, run, start
from policy_servers import Noting, free_port, server_flags, start_server

from lerobot_sim_ros.core.episode.caveats import NOT_RESET, PACED

EVAL = ["eval", *PUSHT, "--eval.n_episodes=2", "--eval.max_episode_steps=4"]
# It commands the number of its answers. With "thread", that number is counted on another thread, 0.2 s late.
NODE = """
import os, sys, threading, rclpy
from std_msgs.msg import Float64MultiArray as Array, String
rclpy.init()
node, answers = rclpy.create_node("policy", namespace=sys.argv[1]), []
commands = node.create_publisher(Array, "command", 10)

def answer(_):
    if "crash" in sys.argv and len(answers) == 3:
        os._exit(1)
    if "dying" in sys.argv:
        threading.Thread(target=open, args=["no weights"]).start()
    commands.publish(Array(data=[len(answers), 0.0]))
    threading.Timer(0.2, answers.append, [0]).start() if "thread" in sys.argv else answers.append(0)

node.create_subscription(Array, "state", answer, 10)
if "told" in sys.argv:
    node.create_subscription(String, "episode_start", lambda _: (answers.clear(), print("told", os.getpid())), 10)
rclpy.spin(node)
"""


def node_flag(folder, *options):
    (folder / "node.py").write_text(NODE)
    return f"--agent_command={sys.executable} {folder / 'node.py'} /sim {' '.join(options)}"


def by_hand(*options):
    command(sys.executable, "-c", NODE, namespace := fresh_namespace(), *options)
    return ["--agent=external", f"--namespace={namespace}"]


def counts(folder):
    return [episode.actions[::2].tolist() for episode in episodes(folder)]


def test_a_node_without_a_reset_is_started_anew(tmp_path):
    run(*EVAL, node_flag(tmp_path), f"--output_dir={tmp_path}")
    assert counts(tmp_path) == [[0, 1, 2, 3]] * 2 and read_json(tmp_path / "metrics.json")["repeatable"]


def test_a_node_that_reads_episode_start_keeps_running_and_has_it_before_the_first_state(tmp_path):
    run(*EVAL, node_flag(tmp_path, "told"), "--eval.n_episodes=8", f"--output_dir={tmp_path}")
    assert counts(tmp_path) == [[0, 1, 2, 3]] * 8 and read_json(tmp_path / "metrics.json")["repeatable"]
    assert len({line for line in (tmp_path / "agent_0.log").read_text().splitlines() if line.startswith("told")}) == 1


def test_the_results_say_that_nothing_reset_a_node_that_the_user_started(tmp_path):
    assert NOT_RESET in run(*EVAL, *by_hand(), "--allow=untested_timing", f"--output_dir={tmp_path}")
    assert counts(tmp_path) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_node_that_infers_on_another_thread_is_kept_to_real_time(tmp_path):
    flags = [*EVAL, "--eval.n_episodes=1", "--eval.max_episode_steps=8", f"--output_dir={tmp_path}"]
    assert PACED in run(*flags, node_flag(tmp_path, "thread"))
    (episode,) = episodes(tmp_path)
    assert episode.stats.wall_s - episode.stats.reset_s >= 0.8 and episode.actions[-2] > 0
    assert not read_json(tmp_path / "metrics.json")["repeatable"]


def test_a_thread_that_dies_stops_the_run(tmp_path):
    output = start(*EVAL, node_flag(tmp_path, "dying"), f"--output_dir={tmp_path}").wait(2)
    assert "A thread of your node has died" in output and "no weights" in output and journaled(tmp_path) == 0


def test_a_crash_in_real_time_stops_the_run(tmp_path):
    flags = [*EVAL, *by_hand("crash"), "--sim.mode=realtime", "--eval.max_episode_steps=12", f"--output_dir={tmp_path}"]
    assert "/policy ended or crashed in mid-episode" in run(*flags, code=1) and journaled(tmp_path) == 0


def test_a_server_of_single_actions_gets_one_worker_and_needs_a_reset(tmp_path):
    ports, single = {"vla_eval": free_port(), "openpi": free_port()}, Noting(tmp_path / "seen", np.ones((1, 2)))
    flags = {}
    for kind, port in ports.items():
        start_server(kind, port, single)
        flags[kind] = [*EVAL, "--eval.n_episodes=4", *server_flags(kind, port), f"--output_dir={tmp_path / kind}"]
    assert "its protocol has no reset" in run(*flags["openpi"], "--workers=1", code=2)
    run(*flags["openpi"], "--policy_server.replan_steps=1")
    run(*flags["vla_eval"])
    assert read_json(tmp_path / "vla_eval/metrics.json")["provenance"]["workers"] == 1


def test_an_agent_that_commands_degrees_to_a_sim_in_radians_is_refused(tmp_path):
    port = free_port()
    start_server("openpi", port, Noting(tmp_path / "seen", np.full((10, 14), 45.0)))
    flags = [*EVAL, "--env.type=aloha", "--workers=1", *server_flags("openpi", port), f"--output_dir={tmp_path}"]
    assert "joint_0.pos is 45, with bounds of -1 to 1" in run(*flags, code=2)
