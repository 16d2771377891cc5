"""How our processes are set up, end with their parent, and tell it why they failed."""

import ctypes
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import BatchRefused, RunError, UsageError

PARENT_VARIABLE = "LEROBOT_SIM_ROS_PARENT"
ERROR_VARIABLE = "LEROBOT_SIM_ROS_ERROR_FD"  # a file descriptor, from which the parent reads the error
CALLERS_PYTHONPATH = "LEROBOT_SIM_ROS_CALLERS_PYTHONPATH"  # as it was before the Python API set its own
# Settings that libraries read as they are imported. None changes a result.
PROCESS_DEFAULTS = {
    "MUJOCO_GL": "egl",
    "OMP_WAIT_POLICY": "PASSIVE",  # a policy's idle threads would spin on the sims' cores
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # looking for a GPU must not spoil a later fork
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}
_BASE_MODULES = {"lerobot", "numpy", "psutil", "ruamel", "mcap", "rosbags", "zstandard", "tqdm"}
_ROS_MODULES = re.compile(r"(rclpy|rosidl_\w+|\w+_(msgs|srvs|interfaces))(\..*)?")
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def prepare_process() -> None:
    """Set those of `PROCESS_DEFAULTS` that the user has not. Call before importing torch or a simulator."""
    for name, value in PROCESS_DEFAULTS.items():
        os.environ.setdefault(name, value)


def die_with_parent() -> None:
    """Have the kernel kill this process when the one that started it ends, even by SIGKILL."""
    if parent := os.environ.pop(PARENT_VARIABLE, ""):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != int(parent):
            os._exit(1)


def reuse_frame_memory() -> None:
    """glibc maps and unmaps each frame-sized buffer afresh. The page faults double the cost of sending one."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def reuse_tensor_memory() -> None:
    """The same for what an inference allocates in every layer. Still larger buffers would leave holes in the heap."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 256 * 2**20)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


@contextmanager
def expected_errors() -> Iterator[None]:
    """Turn a missing installation, and whatever the operating system refuses, into a RunError."""
    try:
        yield
    except OSError as error:
        raise RunError(str(error)) from error
    except ModuleNotFoundError as error:
        if _ROS_MODULES.fullmatch(str(error.name)):
            raise UsageError(
                "ROS 2 is missing. Source your ROS, or install its wheels: pip install '.[ros]'"
            ) from error
        if error.name in _BASE_MODULES:
            raise UsageError(f"{sys.executable} lacks {error.name}. Activate lerobot's environment.") from error
        raise


def report_error(error: RunError) -> int:
    """Give the message to the parent if it asked for that, and otherwise print it. Returns the exit code."""
    if descriptor := os.environ.get(ERROR_VARIABLE):
        fits = error.fits if isinstance(error, BatchRefused) else 0
        os.write(int(descriptor), os.fsencode(f"{fits} {error}"))
    else:
        print(f"error: {error}", file=sys.stderr, flush=True)
    return error.exit_code


def reported_error(report: bytes, exit_code: int) -> RunError:
    """The parent's end of `report_error`."""
    fits, _, message = os.fsdecode(report).strip().partition(" ")
    if int(fits):
        return BatchRefused(message, int(fits))
    return (UsageError if exit_code == UsageError.exit_code else RunError)(message)
