"""Runs this package's program and lerobot's programs as real processes, and reads what they wrote.

Each process is forked from a server that has imported preloaded.py, so that it need not import torch again.
"""

import io
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from lerobot_sim_ros.core.system.process import PARENT_VARIABLE, die_with_parent
from lerobot_sim_ros.ros.transport import NETWORK_VARIABLE, PROFILE_VARIABLES
from lerobot_sim_ros.storage.journal import Journal

ROOT = Path(__file__).parents[2]
STORED = ROOT / "test/stored"
PUSHT = ["--env.type=pusht"]
ARM = ["--env.type=reach_arm", "--env.discover_packages_path=reach_arm"]
BROKEN = ["--env.type=broken", "--env.discover_packages_path=broken_envs"]
# This flag skips the timing trials. They would disturb a node that counts its answers, and elsewhere only cost time.
UNTIMED = "--allow=untested_timing"
NOISY = "state_noise:3+image_noise:2"
IN_PAIRS = [*PUSHT, "--eval.max_episode_steps=12", "--torch_threads=1", "--eval.batch_size=2"]
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["preloaded"])
running = []
# The program must set these variables itself, so it does not inherit them. Only users' nodes are given `LOOPBACK`.
DDS_VARIABLES = {*PROFILE_VARIABLES, NETWORK_VARIABLE, "ROS_AUTOMATIC_DISCOVERY_RANGE", "SKIP_DEFAULT_XML_FILE"}
LOOPBACK = {
    PROFILE_VARIABLES[0]: str(ROOT / "config/fastdds_loopback.xml"),
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
}


def _enter(function, arguments, log, environment, before):
    os.environ.clear()
    os.environ.update(environment)
    os.environ[PARENT_VARIABLE] = str(os.getppid())
    die_with_parent()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.stdout.reconfigure(line_buffering=True)
    if before:
        before()
    sys.exit(function(*arguments))


class Process:
    """Calls a function in a new process and keeps its output. That process first calls `before`, if it is given."""

    def __init__(self, function, *arguments, env=None, before=None):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        environment = {name: value for name, value in os.environ.items() if name not in DDS_VARIABLES} | (env or {})
        self._process = _SERVER.Process(target=_enter, args=(function, arguments, self._log.name, environment, before))
        self._process.start()
        self.pid = self._process.pid
        running.append(self)

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    @property
    def alive(self):
        return self._process.is_alive()

    def wait(self, code=0, timeout=400):
        self._process.join(timeout)
        assert self._process.exitcode == code, f"exit code {self._process.exitcode}:\n{self.output}"
        return self.output

    def until(self, condition, timeout=120):
        """Wait until the condition is true, and fail at once if this process ends before that."""
        return until(lambda: condition() or (not self.alive and _fail(self.output)), timeout, lambda: self.output)

    def signal(self, number):
        if self.alive:
            os.kill(self.pid, number)

    def stop(self):
        self.signal(signal.SIGINT)
        self._process.join(5)
        self._process.kill()
        self._process.join()

    def nodes(self, name=None):
        found = []
        for child in psutil.Process(self.pid).children():
            with suppress(psutil.Error):
                if name in (None, child.name(), *child.cmdline()[4:5]):
                    found.append(child)
        return found


def elsewhere(function, *arguments):
    """Call the function in a new process, and return its result.

    Use this for anything that renders with MuJoCo. A process that has rendered crashes when it then imports torch.
    """
    with tempfile.NamedTemporaryFile() as result:
        Process(_save_result, result.name, function, *arguments).wait()
        return pickle.load(result)


def _save_result(path, function, *arguments):
    Path(path).write_bytes(pickle.dumps(function(*arguments)))


def _fail(output):
    raise AssertionError(f"The process ended early:\n{output}")


def until(condition, timeout=60, explain=lambda: ""):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out.\n{explain()}"
        time.sleep(0.02)
    return result


def _main(*arguments):
    from lerobot_sim_ros.cli import main

    return main(arguments)


def start(*arguments, **options):
    """Start the program, and return its process."""
    return Process(_main, *map(str, arguments), **options)


def run(*arguments, code=0, **options):
    """Run the program, check its exit code and that it printed no traceback, and return its output."""
    output = start(*arguments, **options).wait(code)
    assert "Traceback" not in output, output
    return output


def run_here(*arguments, code=0):
    """Do what `run` does, but in this process. Use it for commands that start no node and render no MuJoCo scene."""
    with redirect_stdout(output := io.StringIO()), redirect_stderr(output), patch.dict(os.environ):
        for name in DDS_VARIABLES:
            os.environ.pop(name, None)
        returned = _main(*map(str, arguments))
    assert returned == code and "Traceback" not in output.getvalue(), f"exit code {returned}:\n{output.getvalue()}"
    return output.getvalue()


def refused(tmp_path, *flags, code=2, runner=run, **options):
    """Return the output of an evaluation that must end with exactly one error and without a score."""
    output = runner("eval", *flags, f"--output_dir={tmp_path / 'out'}", code=code, **options)
    assert output.count("error: ") == 1, output
    assert not (tmp_path / "out/eval_info.json").exists()
    return output


def _drop_standard_error():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def printed_plan(*arguments):
    return run(*arguments, "--print_plan=true", before=_drop_standard_error)


def _execute(*command):
    os.execvp(command[0], command)


def command(*words, env=None, **options):
    """Start any other program, with its DDS traffic kept on loopback."""
    return Process(_execute, *map(str, words), env={**LOOPBACK, **(env or {})}, **options)


def installed(*arguments, cwd):
    """Start the installed program in a fresh interpreter. It inherits only the home, the domain and offline mode."""
    kept = [f"{name}={os.environ[name]}" for name in ("HOME", "ROS_DOMAIN_ID", "HF_HUB_OFFLINE")]
    program = Path(sys.executable).with_name("lerobot-sim-ros")
    return command("env", "--ignore-environment", f"--chdir={cwd}", "PATH=/usr/bin:/bin", *kept, program, *arguments)


def _lerobot_eval(seed_each, output_dir, *arguments):
    from lerobot.scripts import lerobot_eval
    from lerobot.utils.random_utils import set_seed

    rollout, actions = lerobot_eval.rollout, []

    def noting_actions(**options):
        if seed_each:
            set_seed(options["seeds"][0])
        result = rollout(**options)
        for row, done in zip(result["action"], result["done"], strict=True):
            actions.append(row[: done.int().argmax() + 1].numpy().ravel())
        return result

    lerobot_eval.rollout, evaluate = noting_actions, lerobot_eval.eval_policy_all
    lerobot_eval.eval_policy_all = lambda **options: evaluate(**{**options, "max_episodes_rendered": 0})
    multiprocessing.set_forkserver_preload(["lerobot.envs"])  # Otherwise each async env imports torch.
    sys.argv = ["lerobot-eval", "--eval.batch_size=1", f"--output_dir={output_dir}", *arguments]
    lerobot_eval.main()
    np.savez(output_dir / "actions.npz", *actions)


def lerobot_eval(output_dir, *arguments, seed_each=False):
    """Run lerobot-eval without videos, by default at batch size 1. Return its eval_info and each episode's actions."""
    Process(_lerobot_eval, seed_each, output_dir, *map(str, arguments)).wait()
    return read_json(output_dir / "eval_info.json"), list(np.load(output_dir / "actions.npz").values())


def as_flags(prefix, settings):
    return [f"--{prefix}{name}={x if isinstance(x, str) else json.dumps(x)}" for name, x in settings.items()]


def read_json(path):
    return json.loads(Path(path).read_text())


def files(folder):
    """Return the content of each file under the folder, by its relative path."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(folder, contents):
    """Write each text to its path under the folder."""
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def drop_last_episode(folder):
    """Leave a finished evaluation as if it had been stopped before its last episode."""
    journal = folder / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))


def episodes(folder):
    return list(Journal(folder / "journal.jsonl").episodes())


def journaled(folder):
    """Return the number of finished episodes in the journal of a run, which may still be going on."""
    path = folder / "journal.jsonl"
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def essence(folder):
    """Return those parts of a run's episodes that must not depend on workers, shards, resumes or faults."""
    arrays = ("actions", "rewards", "successes", "digests")
    return [(e.key, e.outcome, *(getattr(e, name).tobytes() for name in arrays)) for e in episodes(folder)]


def cells(folder):
    return read_json(folder / "metrics.json")["cells"]


def scores(folder):
    """Return the content of eval_info.json without its durations."""
    info = read_json(folder / "eval_info.json")
    del info["overall"]["eval_s"], info["overall"]["eval_ep_s"]
    return info


def fresh_namespace():
    return f"/test_{uuid.uuid4().hex[:8]}"


@contextmanager
def lone_sim(*arguments):
    """Run the `sim` command while the block lasts, and yield its namespace."""
    namespace = fresh_namespace()
    sim = start("sim", f"--namespace={namespace}", *arguments)
    sim.until(lambda: "is up" in sim.output)
    try:
        yield namespace
    finally:
        sim.stop()
        print(sim.output)  # pytest shows this if the test fails.
    assert "Traceback" not in sim.output, sim.output


def join_host(name):
    """Move this process into one of the network namespaces of the `hosts` fixture."""
    with open(f"/run/netns/{name}") as namespace:
        os.setns(namespace.fileno(), os.CLONE_NEWNET)


def small_shared_memory():
    """Give this process a /dev/shm of its own, as small as Docker's default."""
    os.unshare(os.CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", "/dev/shm"], check=True)


def one_core():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def training_run(folder, checkpoints):
    """Lay the checkpoints out by their steps as lerobot-train does, and return the training run's folder."""
    for step, source in checkpoints.items():
        shutil.copytree(
            source,
            folder / "checkpoints" / step / "pretrained_model",
            copy_function=lambda a, b: Path(b).hardlink_to(a),
        )
    (folder / "checkpoints/last").symlink_to(max(checkpoints, key=int))
    return folder
