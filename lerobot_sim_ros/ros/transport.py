"""Keeps DDS on this machine unless asked otherwise, and looks after what it leaves in /dev/shm."""

import fcntl
import os
import re
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..errors import UsageError
from ..files import shipped

NETWORK_VARIABLE = "LEROBOT_SIM_ROS_NETWORK"  # not a ROS parameter: DDS is set up before a node has those
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
SHARED_MEMORY = Path("/dev/shm")
SEGMENT_BYTES = 9 * 2**20  # a participant's segment in our profiles, and its ports
MOST_PARTICIPANTS = 100  # maxInitialPeersRange in the loopback profile


def configure_dds() -> None:
    """Call before the first participant of a process exists. A profile of the user's own is left alone."""
    ours = {str(shipped(f"config/fastdds_{name}.xml")) for name in ("loopback", "network")}
    if any(os.environ.get(name) not in {None, "", *ours} for name in PROFILE_VARIABLES):
        return
    network = os.environ.get(NETWORK_VARIABLE) == "true"
    if "fastrtps" not in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if network else "LOCALHOST"
        return
    profile = shipped(f"config/fastdds_{'network' if network else 'loopback'}.xml")
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))
    # Under LOCALHOST, ROS adds a transport of its own that listens on every interface.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if network else "SYSTEM_DEFAULT"
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    if not network:
        os.environ.pop("ROS_STATIC_PEERS", None)


def _domain() -> int:
    return int(os.environ.get("ROS_DOMAIN_ID") or 0)


def claim_namespace(namespace: str) -> socket.socket:
    """Refuse a second sim in a namespace. The claim ends with the returned socket, or with the process."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        # An abstract address has the same reach as loopback DDS: this network namespace.
        claim.bind(f"\0lerobot_sim_ros:{_domain()}:{namespace}"[:107])
    except OSError:
        claim.close()
        raise second_sim(namespace) from None
    return claim


def second_sim(namespace: str) -> UsageError:
    return UsageError(f"A sim is already running in {namespace}. Stop it, or pass another --namespace.")


def free_participants() -> int:
    """How many more nodes would find each other in this domain. Each holds two UDP ports, by its number."""
    first = 7410 + 250 * _domain()
    ports = {connection.laddr.port for connection in psutil.net_connections("udp4") if connection.laddr}
    return MOST_PARTICIPANTS - len(ports & set(range(first, first + 2 * MOST_PARTICIPANTS, 2)))


def free_segments() -> int:
    """How many more nodes get shared memory. The rest fall back to UDP, which is slower for frames."""
    return shutil.disk_usage(SHARED_MEMORY).free // SEGMENT_BYTES


def remove_dead_segments() -> None:
    """Fast DDS never removes what a killed participant leaves. A lock file that can be locked has no owner."""
    for lock in SHARED_MEMORY.glob("fast*_?l"):
        if not re.fullmatch(r"fast(rtps|dds)_([0-9a-f]{16}|port\d+)_[es]l", lock.name):
            continue
        with suppress(OSError), lock.open("rb") as file:
            if time.time() - lock.stat().st_mtime < 1:  # its owner may be about to lock it
                continue
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            name = lock.name[:-3]
            for leftover in (name, f"sem.{name}_mutex", lock.name):
                (SHARED_MEMORY / leftover).unlink(missing_ok=True)
