"""Configures DDS to stay on this machine by default, finds free ROS domains, and cleans up /dev/shm."""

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

# This cannot be a ROS parameter, because DDS is set up before a node has parameters.
NETWORK_VARIABLE = "LEROBOT_SIM_ROS_NETWORK"
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
DISCOVERY_SERVER = "ROS_DISCOVERY_SERVER"
LAST_DOMAIN = 232  # The ports of this domain end at 65535.
SHARED_MEMORY = Path("/dev/shm")
SEGMENT_BYTES = 9 * 2**20  # The shared memory of one DDS participant under our profiles, including its ports.
MOST_PARTICIPANTS = 100  # The value of maxInitialPeersRange in the loopback profile.
# The ports of all other domains overlap Linux's ephemeral ports. The high domains come first, because robots seldom use
# them.
PRIVATE_DOMAINS = (range(215, LAST_DOMAIN), range(1, 101))

_taken_domains: list[socket.socket] = []


def choose_network(network: bool) -> None:
    """Configure DDS for this process and its children. It reaches other machines only if `network` is true."""
    os.environ[NETWORK_VARIABLE] = "true" if network else "false"
    configure_dds()


def configure_dds() -> None:
    """Set the environment variables that configure DDS. Call this before the process creates its first ROS node.

    If the user has set a Fast DDS profile, it is checked and then used instead of ours.
    """
    current_domain()
    network = os.environ.get(NETWORK_VARIABLE) == "true"
    ours = {str(shipped(f"config/fastdds_{name}.xml")) for name in ("loopback", "network")}
    own = [name for name in PROFILE_VARIABLES if os.environ.get(name) not in {None, "", *ours}]
    if "fastrtps" not in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if network else "LOCALHOST"
        return
    if own:
        require_loadable_profile(own[0], os.environ[own[0]])
        # Each Fast DDS release reads only one of the two variables.
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, os.environ[own[0]]))
        return
    if not network and current_domain() == LAST_DOMAIN:
        raise UsageError(f"ROS_DOMAIN_ID='{LAST_DOMAIN}' has too few ports for {MOST_PARTICIPANTS} nodes. Lower it.")
    profile = shipped(f"config/fastdds_{'network' if network else 'loopback'}.xml")
    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(profile)))
    # Otherwise a DEFAULT_FASTRTPS_PROFILES.xml in the working folder would override our profile.
    os.environ["SKIP_DEFAULT_XML_FILE"] = "1"
    # Under LOCALHOST, ROS adds a transport of its own that listens on every interface.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if network else "SYSTEM_DEFAULT"
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    if not network:
        os.environ.pop("ROS_STATIC_PEERS", None)
        os.environ.pop("FASTDDS_ENVIRONMENT_FILE", None)  # That file can also name a discovery server.
        if os.environ.pop(DISCOVERY_SERVER, ""):
            print(
                f"note: {DISCOVERY_SERVER} is ignored without --network=true. Unset it for your node.", file=sys.stderr
            )


def discovery_hint() -> str:
    """Return a hint about the discovery server for a "node not found" message, or "" if no server is set."""
    server = os.environ.get(DISCOVERY_SERVER)
    return f" (through {DISCOVERY_SERVER}={server}: is that server up?)" if server else ""


def current_domain() -> int:
    """Return this process's ROS domain id, from ROS_DOMAIN_ID. Raise a UsageError if the value is invalid."""
    text = os.environ.get("ROS_DOMAIN_ID") or "0"
    # ROS would read a number with a leading 0 as octal.
    if not re.fullmatch(r"0|[1-9][0-9]{0,2}", text) or int(text) > LAST_DOMAIN:
        raise UsageError(f"ROS_DOMAIN_ID={text!r} is not a whole number below {LAST_DOMAIN}. Change or unset it.")
    return int(text)


def claim(name: str, domain_id: int | None = None) -> socket.socket | None:
    """Take a machine-wide lock on a name within a ROS domain.

    Return a socket that holds the lock, or None if the name is already locked. The lock lasts until the socket is
    closed or the process ends.
    """
    holder = socket.socket(socket.AF_UNIX)
    try:
        # An abstract socket address is visible in this network namespace, exactly like DDS on loopback.
        holder.bind(f"\0lerobot_sim_ros:{current_domain() if domain_id is None else domain_id}:{name}"[:107])
    except OSError:
        holder.close()
        return None
    return holder


def claim_namespace(namespace: str) -> socket.socket:
    """Lock a ROS namespace for one sim until the returned socket is closed. Raise a UsageError if it is taken."""
    holder = claim(namespace)
    if holder is None:
        raise namespace_taken_error(namespace)
    return holder


def namespace_taken_error(namespace: str) -> UsageError:
    """Return the error to raise when a sim is already running in a namespace."""
    return UsageError(f"A sim is already running in {namespace}. Stop it, or pass a different --namespace.")


def free_participants() -> int:
    """Return how many more DDS participants fit into this ROS domain and can still discover each other.

    Each participant binds two UDP ports at known numbers, so the existing ones are counted by the ports in use.
    """
    first = _ports(current_domain())[10]
    return MOST_PARTICIPANTS - len(_bound_ports() & set(range(first, first + 2 * MOST_PARTICIPANTS, 2)))


def take_free_domains(count: int) -> list[int]:
    """Return `count` ROS domains that no node on this machine uses, and reserve them until this process ends.

    The caller's own domain is never among them.
    """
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
    """Return how many more DDS participants fit into shared memory. Any others use UDP, which is slower for images."""
    return shutil.disk_usage(SHARED_MEMORY).free // SEGMENT_BYTES


def remove_dead_segments() -> None:
    """Delete the shared-memory files that killed Fast DDS participants have left in /dev/shm.

    Fast DDS never removes them. If a segment's lock file can be locked, the segment has no owner.
    """
    for lock in SHARED_MEMORY.glob("fast*_?l"):
        if not re.fullmatch(r"fast(rtps|dds)_([0-9a-f]{16}|port\d+)_[es]l", lock.name):
            continue
        with suppress(OSError), lock.open("rb") as file:
            if time.time() - lock.stat().st_mtime < 1:  # The owner of a new file may be about to lock it.
                continue
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            name = lock.name[:-3]
            for leftover in (name, f"sem.{name}_mutex", lock.name):
                (SHARED_MEMORY / leftover).unlink(missing_ok=True)
