"""Hostile or damaged input is refused quickly and in little memory, and users' text stays text."""

import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import msgpack
import psutil
import pytest
from descriptions import PUSHT_DESCRIPTION
from harness import PUSHT, ROOT, Process, run
from policy_servers import reply_to

from lerobot_sim_ros.cli.flags.commands import EVAL, RECORD
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import NOT_STORED
from lerobot_sim_ros.core.errors import RunError, UsageError

DEEP = "a: " + "[" * 3000 + "]" * 3000
ALIASES = "a:\n" + "".join(f"- &a{i} [{','.join([f'*a{i - 1}' if i else 'x'] * 10)}]\n" for i in range(10))
YAML_FAULTS = [(DEEP, "nested more than 32"), (ALIASES, "more than 200,000 values"), ("a: b\n" * 10**5, "too large")]


def capped():
    """Allow 400 MB more than the process has, and 10 s of CPU time."""
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 400 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def _read_each_kind_of_yaml(path):
    from lerobot_sim_ros.agents.servers.preset import find_preset
    from lerobot_sim_ros.cli.flags.config_file import read_config_file
    from lerobot_sim_ros.robot.input_map import InputMap
    from lerobot_sim_ros.robot.profile import read_profile

    readers = [read_config_file, lambda x: read_profile(str(x)), lambda x: find_preset(str(x), "openpi", "pusht")]
    for text, cause in YAML_FAULTS:
        path.write_text(text)
        for read in (*readers, lambda x: InputMap(x, PUSHT_DESCRIPTION)):
            with pytest.raises(UsageError, match=f"{path.name}.*{cause}"):
                read(path)
    for flag in ("--rename_map", "--allow", "--sim.latency_ms"):
        with pytest.raises(UsageError):
            parse(EVAL, [f"{flag}={DEEP[3:]}"])


def test_every_reader_of_yaml_has_limits(tmp_path):
    Process(_read_each_kind_of_yaml, tmp_path / "mine.yaml", before=capped).wait()


@pytest.mark.parametrize("fault", ["zeros", DEEP, ALIASES], ids=["zeros", "deep", "aliases"])
def test_a_damaged_bag_is_named(fault, tmp_path):
    bag = shutil.copytree(ROOT / "test/stored/format_4/eval/bag", tmp_path / "bag")
    if fault == "zeros":
        content, end = (bag / "bag_0.mcap").read_bytes(), 8
        for _ in range(3):
            end += 9 + struct.unpack_from("<Q", content, end + 1)[0]
        os.truncate(bag / "bag_0.mcap", end)
        os.truncate(bag / "bag_0.mcap", 8 * 2**30)
    else:
        (bag / "metadata.yaml").write_text(fault)
    cause = "bag_0.mcap is cut short" if fault == "zeros" else "metadata.yaml is damaged"
    assert cause in run("replay", bag, code=1, before=capped)


def _hear_empty_lists():
    for actions in ([[]] * 15_000_000, [[[]] * 5000] * 3000):
        with pytest.raises(RunError, match="the server's reply"):
            reply_to(lambda _, actions=actions: msgpack.packb({"actions": actions}))


def test_a_reply_of_empty_lists_takes_little_memory():
    Process(_hear_empty_lists, before=capped).wait()


def test_a_recordings_command_gives_a_shell_the_same_words_and_asks_for_its_secrets():
    words = ["--dataset.single_task=Bob's $HOME; `x` !", "--agent_command=TOKEN='a b' run"]
    line = parse(RECORD, words)

    def pasted(command, **variables):
        script = command.replace("lerobot-sim-ros record", "printf '%s\\n'")
        return subprocess.run(["bash", "-c", script], env=variables, capture_output=True, text=True)

    stored = line.repeated({}, NOT_STORED)
    assert pasted(line.repeated({})).stdout.splitlines() == words and "TOKEN" not in stored
    assert pasted(stored, AGENT_COMMAND="TOKEN='a b' run").stdout.splitlines() == words
    assert pasted(stored).returncode and "AGENT_COMMAND: set it as before" in pasted(stored).stderr


def test_ctrl_c_during_the_first_imports_prints_no_traceback(tmp_path):
    """`-X importtime` shows how far the program has come."""
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("lerobot-sim-ros"), "eval", *PUSHT]
    for module in ("lerobot_sim_ros.core.errors", "lerobot_sim_ros.agents.kinds", "numpy"):
        with subprocess.Popen([*command, "--agent=random"], stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
            next(line for line in process.stderr if line.split()[-1] == module)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == 130
