"""A node can be started by hand from the parameters that `--print_plan` writes."""

import sys

from harness import PUSHT, command, fresh_namespace, printed_plan, run
from ruamel.yaml import YAML


def test_a_node_runs_alone_from_the_printed_plan_and_a_second_sim_is_refused(tmp_path):
    namespace = fresh_namespace()
    (tmp_path / "sim.yaml").write_text(printed_plan("sim", *PUSHT, f"--namespace={namespace}"))
    assert list(YAML().load(tmp_path / "sim.yaml")) == [f"{namespace}/sim"]
    executable = f"{sys.prefix}/lib/lerobot_sim_ros/sim"  # This is the file that `ros2 run` starts.
    arguments = ["--ros-args", "-r", f"__ns:={namespace}", "--params-file", tmp_path / "sim.yaml"]
    sim = command(sys.executable, executable, *arguments)
    sim.until(lambda: "pusht is up" in sim.output)
    with open(f"/proc/{sim.pid}/maps") as libraries:
        assert "libtorch" not in libraries.read()
    flags = [*PUSHT, "--agent=external", f"--namespace={namespace}", f"--output_dir={tmp_path / 'out'}"]
    assert "already running" in run("eval", *flags, code=2)
