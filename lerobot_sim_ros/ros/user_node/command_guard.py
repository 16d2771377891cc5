"""Runs a shell command until standard input closes, and then stops every process that the command started.

Standard input is a pipe from the parent process. The pipe closes even if the parent is killed and cannot clean up
itself. Its first line is a JSON list of the command and its environment.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

GRACE_S = 2.0  # The time between SIGINT and SIGKILL.
_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    """Run the shell command given on standard input. Return its exit code as a shell would, or 0 if it was stopped."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # A process that detaches itself stays our descendant.
    command, environment = json.loads(sys.stdin.readline())
    shell = subprocess.Popen(["bash", "-c", command], stdin=subprocess.DEVNULL, env=environment, start_new_session=True)
    while (code := shell.poll()) is None and not select.select([sys.stdin], [], [], 0.05)[0]:
        pass
    with suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGINT)
    deadline = time.monotonic() + GRACE_S
    while descendants := psutil.Process().children(recursive=True):
        if time.monotonic() > deadline:
            for process in descendants:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        psutil.wait_procs(descendants, timeout=0.05)
    return 128 - code if code and code < 0 else code or 0


if __name__ == "__main__":
    sys.exit(main())
