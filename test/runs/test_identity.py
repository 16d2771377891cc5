"""A resume or a merge joins only episodes of one agent on one benchmark."""

import shutil
import signal
import sys

import numpy as np
import pytest
from harness import ARM, PUSHT, ROOT, drop_last_episode, essence, files, journaled, read_json, run, start, write
from policy_servers import Noting, free_port, server_flags, start_server

SHORT = ["--eval.n_episodes=2", "--eval.max_episode_steps=3", "--workers=1", "--resume=true"]
NODE = """
import pathlib, sys, rclpy
from std_msgs.msg import Float64MultiArray as Array
rclpy.init()
node, target = rclpy.create_node("policy", namespace="/sim"), float(pathlib.Path(sys.argv[1]).read_text())
commands = node.create_publisher(Array, "command", 10)
node.create_subscription(Array, "state", lambda _: commands.publish(Array(data=[target, target])), 10)
rclpy.spin(node)
"""


def caveats(folder):
    return " ".join(read_json(folder / "metrics.json")["caveats"])


def test_a_plugin_that_was_edited_is_neither_resumed_nor_merged(tmp_path):
    plugin = shutil.copytree(ROOT / "examples/reach_arm", tmp_path / "reach_arm")
    mine, flags = {"env": {"PYTHONPATH": str(tmp_path)}}, ["eval", *ARM, "--agent=random", *SHORT]
    first, second = ([*flags, f"--shard={index}/2", f"--output_dir={plugin / str(index)}"] for index in (0, 1))
    run(*first, **mine)
    (model,) = plugin.glob("*.xml")
    model.write_text(model.read_text() + "<!-- -->")
    before = files(plugin / "0")
    assert (
        f"The most recently changed file is {model.name}" in run(*first, code=2, **mine)
        and files(plugin / "0") == before
    )
    run(*second, **mine)
    merge = ["merge", plugin / "0", plugin / "1", f"--output_dir={tmp_path / 'all'}"]
    assert "--allow=changed_benchmark" in run(*merge, code=2)
    assert "Run with --allow=changed_benchmark" in run(*merge, "--allow=changed_benchmark")


def test_a_node_must_have_the_same_command_and_repeat_a_finished_episode(tmp_path):
    write(tmp_path, {"node.py": NODE, "weights": "100"})
    command, out = f"--agent_command={sys.executable} {tmp_path / 'node.py'} {tmp_path / 'weights'}", tmp_path / "out"
    flags = ["eval", *PUSHT, *SHORT, "--agent_restart=false", "--allow=untested_timing", f"--output_dir={out}"]
    run(*flags, command)
    whole = essence(out)
    assert "node.py" not in (out / "journal.jsonl").read_text()
    drop_last_episode(out)
    assert "The agent command changed" in run(*flags, f"{command} --other", code=2)
    write(tmp_path, {"weights": "200"})
    assert "--allow=unverified_agent" in run(*flags, command, code=2) and journaled(out) == 1
    write(tmp_path, {"weights": "100"})
    assert "Repeating 3 steps" in run(*flags, command) and essence(out) == whole


def test_a_server_must_greet_alike_and_repeat_a_finished_episode(tmp_path):
    port, out = free_port(), tmp_path / "out"
    flags = ["eval", *PUSHT, *SHORT, *server_flags("openpi", port), f"--output_dir={out}"]

    def run_with(target, *more, code=0, **options):
        server = start_server("openpi", port, Noting(tmp_path / "seen", np.full((4, 2), target)), **options)
        output = run(*flags, *more, code=code)
        server.signal(signal.SIGKILL)
        return output

    run_with(100, greeting={"checkpoint": "/secret/1000"})
    assert not any(b"secret" in content for content in files(out).values())
    drop_last_episode(out)
    assert "greeting changed" in run_with(100, code=2, greeting={"checkpoint": "/secret/2000"})
    assert "differ from step 0" in run_with(200, code=2, greeting={"checkpoint": "/secret/1000"})
    run_with(200, "--allow=unverified_agent", greeting={"checkpoint": "/secret/1000"})
    assert "nothing checked that all episodes had the same agent" in caveats(out) and journaled(out) == 2


@pytest.mark.parametrize(
    ("name", "flags", "lacked"),
    [
        ("node", [*PUSHT, f"--agent_command={sys.executable} {ROOT / 'examples/standard_node.py'}"], "agent command"),
        ("plugin", [*ARM, "--agent=expert"], "benchmark's source"),
    ],
    ids=["node", "plugin"],
)
def test_a_run_that_was_stored_without_digests_resumes_and_says_so(name, flags, lacked, tmp_path):
    folder = shutil.copytree(ROOT / "test/stored/format_4" / name, tmp_path / "out")
    drop_last_episode(folder)
    run("eval", *flags, *SHORT, f"--output_dir={folder}")
    assert essence(folder) == essence(ROOT / "test/stored/format_4" / name)
    assert f"1 episode(s) were stored without a digest of the {lacked}" in caveats(folder)


def test_a_node_that_loads_other_weights_when_it_is_started_again_gets_no_score(tmp_path):
    """Training overwrites them after the two trials of timing and the first episode."""
    write(tmp_path, {"node.py": NODE, "100": "100", "200": "200"})
    weights = "$([ $(wc -l < starts) -le 3 ] && echo 100 || echo 200)"
    command = f"--agent_command=cd {tmp_path}; echo >> starts; {sys.executable} node.py {weights}"
    out = tmp_path / "out"
    assert "changed during the run" in run("eval", *PUSHT, *SHORT, command, f"--output_dir={out}", code=2)
    assert journaled(out) == 2 and not (out / "metrics.json").exists()
    assert "two different agents" in run("merge", out, f"--output_dir={tmp_path / 'merged'}", code=2)


def test_a_node_that_strays_only_in_the_first_episode_is_not_said_to_have_other_weights(tmp_path):
    """So does one whose thread is in time in both trials and at the end, but late once in between."""
    write(tmp_path, {"node.py": NODE, "100": "100", "200": "200"})
    target = "$([ $(wc -l < starts) -eq 3 ] && echo 200 || echo 100)"
    command = f"--agent_command=cd {tmp_path}; echo >> starts; {sys.executable} node.py {target}"
    out = tmp_path / "out"
    run("eval", *PUSHT, *SHORT, command, f"--output_dir={out}")
    assert "does not repeat its own actions" in caveats(out) and journaled(out) == 2
    assert not read_json(out / "metrics.json")["repeatable"]


def test_the_results_say_that_a_server_which_samples_cannot_be_verified(tmp_path):
    start_server("openpi", port := free_port(), sampling)
    assert "does not repeat its own actions" in run(
        "eval", *PUSHT, *SHORT, *server_flags("openpi", port), f"--output_dir={tmp_path}"
    )


def sampling(_):
    return np.random.uniform(100, 200, (4, 2))


def test_a_model_that_is_edited_during_a_run_stops_it(tmp_path):
    (model,) = shutil.copytree(ROOT / "examples/reach_arm", tmp_path / "reach_arm").glob("*.xml")
    flags = ["eval", *ARM, "--agent=random", *SHORT, "--eval.n_episodes=2000", f"--output_dir={tmp_path / 'out'}"]
    process = start(*flags, env={"PYTHONPATH": str(tmp_path)})
    process.until(lambda: journaled(tmp_path / "out"))
    model.write_text(model.read_text() + "<!-- -->")
    assert f"{model} changed during the run" in process.wait(2)


def test_shards_whose_servers_had_other_weights_are_not_merged(tmp_path):
    for index, target in enumerate([100, 100, 200]):
        start_server("openpi", port := free_port(), Noting(tmp_path / "seen", np.full((4, 2), target)))
        shard = [f"--shard={min(index, 1)}/2", f"--output_dir={tmp_path / str(index)}"]
        run("eval", *PUSHT, *SHORT, *server_flags("openpi", port), *shard)
    run("merge", tmp_path / "0", tmp_path / "1", f"--output_dir={tmp_path / 'same'}")
    assert "acted differently" in run("merge", tmp_path / "0", tmp_path / "2", f"--output_dir={tmp_path / 'x'}", code=2)
