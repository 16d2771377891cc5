"""Several machines, as network namespaces that the tests make."""

import sys

from example_nodes import EXTERNAL
from harness import (
    ROOT,
    Process,
    command,
    essence,
    join_host,
)


def _on_host(name, *arguments):
    from lerobot_sim_ros.cli import main

    join_host(name)
    return main(arguments)


def test_only_with_network_true_do_two_machines_find_each_other(hosts, on_our_messages, tmp_path):
    node = ["ip", "netns", "exec", hosts[1], sys.executable, ROOT / "examples/policy_node.py"]
    command(*node, env={"LEROBOT_SIM_ROS_NETWORK": "true"})
    Process(_on_host, hosts[0], *EXTERNAL, "--network=true", f"--output_dir={tmp_path / 'open'}").wait()
    assert essence(tmp_path / "open") == essence(on_our_messages)
    closed = Process(_on_host, hosts[0], *EXTERNAL, "--timeout_s=1.5", f"--output_dir={tmp_path / 'closed'}")
    assert "No action for step 0" in closed.wait(code=1)
