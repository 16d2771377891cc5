"""The `lerobot-sim-ros` program. Nothing heavy is imported before the flags are known to be good."""

import gc
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..errors import INTERRUPTED, RunError, UsageError, unknown
from .flags import parse
from .usage import COMMANDS, command_help, program_help

BASE_MODULES = {"lerobot", "numpy", "psutil", "ruamel", "mcap", "rosbags", "zstandard", "tqdm"}
ROS_MODULES = {"rclpy", "rcl_interfaces", "builtin_interfaces", "sensor_msgs", "diagnostic_msgs", "std_srvs"}
# Settings that libraries read as they are imported. None changes a result.
PROCESS_DEFAULTS = {
    "MUJOCO_GL": "egl",
    "OMP_WAIT_POLICY": "PASSIVE",  # a policy's idle threads would spin on the sims' cores
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # looking for a GPU must not spoil a later fork
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def prepare_process() -> None:
    for name, value in PROCESS_DEFAULTS.items():
        os.environ.setdefault(name, value)


def main(arguments: Sequence[str]) -> int:
    try:
        if not arguments or arguments[0] in ("-h", "--help"):
            print(program_help())
            return 0 if arguments else UsageError.exit_code
        if arguments[0] == "--version":
            print(__version__)
            return 0
        if arguments[0] == "--for_launch":
            from .launching import answer

            return answer(*arguments[1:])
        if arguments[0] not in COMMANDS:
            raise unknown("command", arguments[0], COMMANDS)
        command = COMMANDS[arguments[0]]
        if {"-h", "--help"} & set(arguments):
            print(command_help(command))
            return 0
        flags = parse(command, arguments[1:])
        prepare_process()
        return int(pkgutil.resolve_name(f"{__name__}.{command.function}")(flags))
    except ModuleNotFoundError as error:
        if error.name in BASE_MODULES:
            print(f"error: {sys.executable} lacks {error.name}. Activate lerobot's environment.", file=sys.stderr)
            return UsageError.exit_code
        if error.name not in ROS_MODULES:
            raise
        print("error: ROS 2 is missing. Source your ROS, or install its wheels: pip install '.[ros]'", file=sys.stderr)
        return UsageError.exit_code
    except (RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    except KeyboardInterrupt:
        return INTERRUPTED


def program() -> NoReturn:
    # Importing torch and lerobot makes millions of objects that stay. Sweeping them every 700 takes seconds.
    gc.set_threshold(200_000)
    code = main(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # so does taking them apart
