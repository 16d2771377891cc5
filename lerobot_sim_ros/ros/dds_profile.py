"""Checks that a user's Fast DDS XML profile is valid.

Given an invalid profile, Fast DDS itself only logs an error, and then listens on every network interface.
"""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

from ..core.errors import UsageError
from ..core.system.reading import read_bytes

REJECTED = 3
MOST_BYTES = 1_000_000
# Only Fast DDS knows which XML elements it accepts. Its parser keeps what it has read, so it runs in a separate
# process. The symbol is XMLProfileManager::loadXMLString in Jazzy's release. With any other release, this check is
# skipped.
ASK_FAST_DDS = f"""
import ctypes, sys
load = ctypes.CDLL("libfastrtps.so.2.14")._ZN8eprosima8fastrtps9xmlparser17XMLProfileManager13loadXMLStringEPKcm
content = sys.stdin.buffer.read()
sys.exit(0 if load(content, ctypes.c_size_t(len(content))) == 1 else {REJECTED})
"""


@cache
def require_loadable_profile(variable: str, path: str) -> None:
    """Raise a UsageError that names the environment variable if Fast DDS cannot load the XML profile at `path`."""
    try:
        content = read_bytes(Path(path), MOST_BYTES)
        root = ElementTree.fromstring(content)
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise _unusable(variable, path, str(error)) from error
    if root.tag.rpartition("}")[2] not in ("dds", "profiles"):
        raise _unusable(variable, path, "it has no <profiles> element")
    parser = subprocess.run([sys.executable, "-P", "-c", ASK_FAST_DDS], input=content, capture_output=True)
    if parser.returncode == REJECTED:
        log = re.sub(r"\x1b\[[\d;]*m", "", (parser.stdout + parser.stderr).decode(errors="replace"))
        complaint = re.search(r"Error\] (.*?)( -> |$)", log, re.MULTILINE)
        raise _unusable(variable, path, complaint[1] if complaint else "Fast DDS rejects it")


def _unusable(variable: str, path: str, reason: str) -> UsageError:
    return UsageError(
        f"{variable} names {path}, which cannot be loaded: {reason}. Fast DDS would listen on every interface instead. "
        "Correct the file, or unset the variable."
    )
