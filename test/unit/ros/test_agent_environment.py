"""The user's node does not inherit the virtual environment of this package."""

import os
import sys

from lerobot_sim_ros.ros.user_node.command import without_our_environment


def test_the_users_own_variables_stay():
    paths = os.pathsep.join([f"{sys.prefix}/bin", "/usr/bin"])
    given = {"PATH": paths, "LD_LIBRARY_PATH": f"{sys.prefix}/lib", "VIRTUAL_ENV": sys.prefix, "HF_TOKEN": "x"}
    assert without_our_environment(given) == {"PATH": "/usr/bin", "HF_TOKEN": "x", "PYTHONUNBUFFERED": "1"}
