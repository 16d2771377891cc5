"""A user's own DDS profile is used, or it is refused with the reason."""

import os

import pytest
from harness import DDS_VARIABLES, ROOT

from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.ros.transport import PROFILE_VARIABLES, configure_dds

OUR_PROFILE = (ROOT / "config/fastdds_loopback.xml").read_text()


@pytest.fixture
def environment(monkeypatch):
    """A copy that nothing else sees."""
    monkeypatch.setattr(os, "environ", {name: x for name, x in os.environ.items() if name not in DDS_VARIABLES})
    return os.environ


@pytest.mark.parametrize("variable", PROFILE_VARIABLES)
def test_a_users_own_dds_profile_is_used_under_either_name(variable, environment, tmp_path):
    (tmp_path / "mine.xml").write_text(OUR_PROFILE.replace("\n", "\r\n"), encoding="utf-8-sig")
    environment |= {variable: str(tmp_path / "mine.xml"), "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    expected = environment | dict.fromkeys(PROFILE_VARIABLES, environment[variable])
    configure_dds()
    assert environment == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (OUR_PROFILE[:900], "line"),
        ("<CycloneDDS/>", "no <profiles>"),
        (OUR_PROFILE.replace("interfaceWhiteList", "interfaceWhitelist"), "interfaceWhitelist"),
    ],
    ids=["missing", "cut", "foreign", "misspelt"],
)
def test_a_profile_that_does_not_load_is_refused(content, cause, environment, tmp_path):
    if content:
        (tmp_path / "mine.xml").write_text(content)
    environment[PROFILE_VARIABLES[0]] = str(tmp_path / "mine.xml")
    with pytest.raises(UsageError, match=f"{PROFILE_VARIABLES[0]} names .*mine.xml.*{cause}"):
        configure_dds()
