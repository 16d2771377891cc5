"""A program that runs a shell command until its own standard input closes, and then ends all that it started.

A parent that is killed cannot clean up, but its pipe closes. The first line is JSON: the command and its environment.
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

GRACE_S = 2.0  # between Ctrl-C and the kill
_PR_SET_CHILD_SUBREAPER = 36


def main() -> int:
    """Returns the command's exit code as a shell would, or 0 if it had to be ended."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # a process that detaches itself stays our descendant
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
