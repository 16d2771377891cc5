"""Runs the shell command of `--agent_command`, which starts the user's node, as a child process."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ...core.errors import RunError
from ...core.system.process import CALLERS_PYTHONPATH, ERROR_VARIABLE, PARENT_VARIABLE, PROCESS_DEFAULTS
from . import command_guard
from .threads import are_at_rest

TAIL_LINES, TAIL_BYTES = 20, 4000
DEAD_THREAD = b"Exception in thread "
LISTING_S = 0.5  # How long the list of child processes is cached. Making it scans every process of the machine.
OUR_VARIABLES = {
    *(ERROR_VARIABLE, PARENT_VARIABLE, "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT", "_ROS_WHEELS_BOOTSTRAP_COMPLETE"),
    *("MUJOCO_EGL_DEVICE_ID", "PYOPENGL_PLATFORM"),
}


class AgentCommand:
    """Runs the shell command that starts the user's node.

    A helper process sits between this process and the command. It kills everything that the command started when this
    process stops the command or dies.
    """

    def __init__(self, command: str, log: Path) -> None:
        """Prepare the command without starting it. Its output will be appended to `log`."""
        self._command, self.log = command, log
        self._guard: subprocess.Popen[bytes] | None = None
        self._log_start = self._searched_to = 0
        self._pids: list[int] = []
        self._listed_at = 0.0

    @property
    def is_started(self) -> bool:
        """Return whether the command has been started and has not been stopped since."""
        return self._guard is not None

    def start(self) -> None:
        """Start the shell command in the background, with this process's ROS domain and DDS profile."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._log_start = self._searched_to = log.tell()
            self._guard = subprocess.Popen(
                [sys.executable, "-P", command_guard.__file__],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                bufsize=0,
            )
        assert self._guard.stdin is not None
        self._guard.stdin.write(json.dumps([self._command, without_our_environment(dict(os.environ))]).encode() + b"\n")

    def stop(self) -> None:
        """Stop the command, and block until all its processes have ended."""
        guard, self._guard = self._guard, None
        if guard is not None:
            guard.communicate()  # This closes the guard's standard input, which tells it to stop.

    def is_at_rest(self) -> bool:
        """Return whether every thread in the command's processes is idle."""
        if time.monotonic() - self._listed_at > LISTING_S:
            self._pids, self._listed_at = [process.pid for process in self._processes()], time.monotonic()
        return are_at_rest(self._pids)

    def require_alive(self, hint: str) -> None:
        """Raise a RunError that quotes the end of the command's output if the command has exited."""
        if self._guard is None or (code := self._guard.poll()) is None:
            return
        number = code - 128 if code > 128 else -code
        how = f"died of {signal.Signals(number).name}" if number in list(signal.Signals) else f"exited with code {code}"
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, self.log.stat().st_size - TAIL_BYTES))
            lines = log.read().decode(errors="replace").splitlines()[-TAIL_LINES:]
        output = "\n  ".join([f"Its last lines, from {self.log}:", *lines]) if lines else "It printed nothing."
        if code == 0:
            hint = "The command must keep running until the run stops it, even when it has nothing more to send."
        raise RunError(f"The agent command {how}. {output}\n{hint}".strip())

    def dead_thread(self) -> str:
        """Search the command's new output for a crashed Python thread. Return its traceback, or "" if there is none."""
        if self._guard is None or not self.log.exists():
            return ""
        with self.log.open("rb") as log:
            log.seek(self._searched_to)
            for line in log:
                if line.endswith(b"\n"):
                    self._searched_to += len(line)
                if DEAD_THREAD in line:
                    time.sleep(0.2)  # Wait for the rest of the traceback.
                    return "\n  ".join((line + log.read(TAIL_BYTES)).decode(errors="replace").splitlines()[:TAIL_LINES])
        return ""

    def require_domain(self, domain_id: int) -> None:
        """Raise a RunError if one of the command's processes uses a different ROS domain, where a real robot may be."""
        for process in self._processes():
            with suppress(psutil.Error):
                if (other := process.environ().get("ROS_DOMAIN_ID", str(domain_id))) != str(domain_id):
                    raise RunError(
                        f"The agent command runs {process.name()} with ROS_DOMAIN_ID={other}, where it might drive "
                        f"a real robot. The sim is in domain {domain_id}: do not set that variable in the command."
                    )

    def _processes(self) -> list[psutil.Process]:
        if self._guard is None or self._guard.poll() is not None:
            return []
        return psutil.Process(self._guard.pid).children(recursive=True)


def without_our_environment(environment: dict[str, str]) -> dict[str, str]:
    """Return the environment variables without those that this package, its libraries or its virtualenv added.

    The variables that select the DDS profile are kept.
    """
    kept = {
        name: value
        for name, value in environment.items()
        if name not in OUR_VARIABLES and value != PROCESS_DEFAULTS.get(name)
    }
    if CALLERS_PYTHONPATH in kept:
        kept["PYTHONPATH"] = kept.pop(CALLERS_PYTHONPATH)
    if sys.prefix != sys.base_prefix or Path(sys.prefix, "conda-meta").is_dir():
        venv = Path(sys.prefix).resolve()
        for name in [name for name in kept if name.endswith(("PATH", "FONTDIR"))]:
            others = [x for x in kept.pop(name).split(os.pathsep) if x and not Path(x).resolve().is_relative_to(venv)]
            if others:
                kept[name] = os.pathsep.join(others)
    return {"PYTHONUNBUFFERED": "1", **kept}
