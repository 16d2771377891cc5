"""Keeps DDS on this machine unless asked otherwise, and looks after what it leaves in /dev/shm."""

import fcntl
import os
import random
import re
import shutil
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..core.errors import UsageError
from ..core.system.files import shipped
from .dds_profile import require_loadable_profile

NETWORK_VARIABLE = "LEROBOT_SIM_ROS_NETWORK"  # not a ROS parameter: DDS is set up before a node has those
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
DISCOVERY_SERVER = "ROS_DISCOVERY_SERVER"
LAST_DOMAIN = 232  # its ports end at 65535
SHARED_MEMORY = Path("/dev/shm")
SEGMENT_BYTES = 9 * 2**20  # a participant's segment in our profiles, and its ports
MOST_PARTICIPANTS = 100  # maxInitialPeersRange in the loopback profile
# The ports of the others lie among those that Linux hands out. The high ones come first, since robots seldom use them.
PRIVATE_DOMAINS = (range(215, LAST_DOMAIN), range(1, 101))

_taken_domains: list[socket.socket] = []


def choose_network(network: bool) -> None:
    """Set DDS up for this process and those that it starts: to reach other machines, or this one only."""
    os.environ[NETWORK_VARIABLE] = "true" if network else "false"
    configure_dds()


def configure_dds() -> None:
    """Call before the first participant of a process exists. A profile of the user's own is used, if it loads."""
    current_domain()
    network = os.environ.get(NETWORK_VARIABLE) == "true"
    ours = {str(shipped(f"config/fastdds_{name}.xml")) for name in ("loopback", "network")}
    own = [name for name in PROFILE_VARIABLES if os.environ.get(name) not in {None, "", *ours}]
    if "fastrtps" not in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if network else "LOCALHOST"
        return
    if own:
        require_loadable_profile(own[0], os.environ[own[0]])
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, os.environ[own[0]]))  # each release reads only one
        return
    if not network and current_domain() == LAST_DOMAIN:
        raise UsageError(f"ROS_DOMAIN_ID='{LAST_DOMAIN}' has too few ports for {MOST_PARTICIPANTS} nodes. Lower it.")
    profile = shipped(f"config/fastdds_{'network' if network else 'loopback'}.xml")
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"  # or a DEFAULT_FASTRTPS_PROFILES.xml in the working folder would win
    # Under LOCALHOST, ROS adds a transport of its own that listens on every interface.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if network else "SYSTEM_DEFAULT"
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    if not network:
        os.environ.pop("ROS_STATIC_PEERS", None)
        os.environ.pop("FASTDDS_ENVIRONMENT_FILE", None)  # it can name a discovery server too
        if os.environ.pop(DISCOVERY_SERVER, ""):
            print(
                f"note: {DISCOVERY_SERVER} is ignored without --network=true. Unset it for your node.", file=sys.stderr
            )


def discovery_hint() -> str:
    """For a message about a node that has not been found."""
    server = os.environ.get(DISCOVERY_SERVER)
    return f" (through {DISCOVERY_SERVER}={server}: is that server up?)" if server else ""


def current_domain() -> int:
    """That of this process, from ROS_DOMAIN_ID."""
    text = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not re.fullmatch(r"0|[1-9][0-9]{0,2}", text) or int(text) > LAST_DOMAIN:  # ROS reads a leading 0 as octal
        raise UsageError(f"ROS_DOMAIN_ID={text!r} is not a whole number below {LAST_DOMAIN}. Change or unset it.")
    return int(text)


def claim(name: str, domain_id: int | None = None) -> socket.socket | None:
    """Take a name in a ROS domain until the returned socket is closed, or the process ends. None if it is taken."""
    holder = socket.socket(socket.AF_UNIX)
    try:
        # An abstract address has the same reach as loopback DDS: this network namespace.
        holder.bind(f"\0lerobot_sim_ros:{current_domain() if domain_id is None else domain_id}:{name}"[:107])
    except OSError:
        holder.close()
        return None
    return holder


def claim_namespace(namespace: str) -> socket.socket:
    """Refuse a second sim in a namespace."""
    holder = claim(namespace)
    if holder is None:
        raise second_sim(namespace)
    return holder


def second_sim(namespace: str) -> UsageError:
    """The error for a namespace that has a sim already."""
    return UsageError(f"A sim is already running in {namespace}. Stop it, or pass another --namespace.")


def free_participants() -> int:
    """How many more nodes would find each other in this domain. Each holds two UDP ports, by its number."""
    first = _ports(current_domain())[10]
    return MOST_PARTICIPANTS - len(_bound_ports() & set(range(first, first + 2 * MOST_PARTICIPANTS, 2)))


def take_free_domains(count: int) -> list[int]:
    """ROS domains that no node on this machine is in, never the caller's. They are held until this process ends."""
    bound = _bound_ports()
    found: list[int] = []
    for group in PRIVATE_DOMAINS:
        for domain_id in random.SystemRandom().sample(group, len(group)):
            is_unused = domain_id != current_domain() and bound.isdisjoint(_ports(domain_id))
            if len(found) < count and is_unused and (holder := claim("", domain_id)):
                _taken_domains.append(holder)
                found.append(domain_id)
    if len(found) < count:
        raise UsageError(f"The run needs {count} free ROS domains, but this machine has {len(found)}. Lower --workers.")
    return found


def _ports(domain_id: int) -> range:
    return range(7400 + 250 * domain_id, 7400 + 250 * (domain_id + 1))


def _bound_ports() -> set[int]:
    return {connection.laddr.port for connection in psutil.net_connections("udp4") if connection.laddr}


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
