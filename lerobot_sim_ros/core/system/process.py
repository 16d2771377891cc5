"""Sets up this package's processes, ends them when their parent ends, and passes their errors to the parent."""

import ctypes
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import BatchRefused, RunError, UsageError

PARENT_VARIABLE = "LEROBOT_SIM_ROS_PARENT"
ERROR_VARIABLE = "LEROBOT_SIM_ROS_ERROR_FD"  # Names the file descriptor from which the parent reads errors.
# Holds PYTHONPATH as it was before the Python API changed it.
CALLERS_PYTHONPATH = "LEROBOT_SIM_ROS_CALLERS_PYTHONPATH"
# Environment variables that libraries read when they are imported. None of them changes a result.
PROCESS_DEFAULTS = {
    "MUJOCO_GL": "egl",
    "OMP_WAIT_POLICY": "PASSIVE",  # Otherwise a policy's idle threads would spin on the cores that the sims need.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # Checking for a GPU must not break CUDA in a later fork.
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}
_BASE_MODULES = {"lerobot", "numpy", "psutil", "ruamel", "mcap", "rosbags", "zstandard", "tqdm"}
_ROS_MODULES = re.compile(r"(rclpy|rosidl_\w+|\w+_(msgs|srvs|interfaces))(\..*)?")
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_process() -> None:
    """Set the environment variables of `PROCESS_DEFAULTS`, except those that the user has set.

    Call this before importing torch or a simulator.
    """
    for name, value in PROCESS_DEFAULTS.items():
        os.environ.setdefault(name, value)


def die_with_parent() -> None:
    """Have the kernel kill this process when its parent process ends, even if the parent is killed by SIGKILL."""
    if parent := os.environ.pop(PARENT_VARIABLE, ""):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != int(parent):
            os._exit(1)


def reuse_frame_memory() -> None:
    """Tell glibc's allocator to reuse buffers of the size of a camera frame.

    By default it maps and unmaps each such buffer, and the page faults double the cost of sending a frame.
    """
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def reuse_tensor_memory() -> None:
    """Tell glibc's allocator to reuse the large buffers that a policy allocates in every layer of an inference.

    The limit is 256 MiB, because reusing even larger buffers would fragment the heap.
    """
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 256 * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


@contextmanager
def expected_errors() -> Iterator[None]:
    """Convert an OSError, or a failed import of ROS or a required package, into a RunError with a short message."""
    try:
        yield
    except OSError as error:
        raise RunError(str(error)) from error
    except ModuleNotFoundError as error:
        if _ROS_MODULES.fullmatch(str(error.name)):
            raise UsageError("ROS 2 is missing. Source your ROS 2 setup, or run: pip install '.[ros]'") from error
        if error.name in _BASE_MODULES:
            raise UsageError(f"{sys.executable} cannot import {error.name}. Activate lerobot's environment.") from error
        raise


def report_error(error: RunError) -> int:
    """Send an error to the parent process if the parent asked for that, or else print it. Return the exit code."""
    if descriptor := os.environ.get(ERROR_VARIABLE):
        fits = error.fits if isinstance(error, BatchRefused) else 0
        os.write(int(descriptor), os.fsencode(f"{fits} {error}"))
    else:
        print(f"error: {error}", file=sys.stderr, flush=True)
    return error.exit_code


def reported_error(report: bytes, exit_code: int) -> RunError:
    """Rebuild the error that a child process sent with `report_error`, from the bytes it wrote and its exit code."""
    fits, _, message = os.fsdecode(report).strip().partition(" ")
    if int(fits):
        return BatchRefused(message, int(fits))
    return (UsageError if exit_code == UsageError.exit_code else RunError)(message)
