"""The first mistake in a user's YAML file is reported with its place, what was expected and what was given."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest

from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.core.validation import Convert, Flag, Number, Section, Text, number, validated


@dataclass(frozen=True)
class Camera(Section):
    source: Text = field(metadata={"key": "from"})
    hz: Annotated[float, number("a number above 0", lambda value: value > 0)] = 10.0
    layout: Literal["hwc", "chw"] = "hwc"
    flipped: Flag = False
    topics: Annotated[tuple[Text, ...], Convert(lambda value: [value] if isinstance(value, str) else value)] = ()
    gains: dict[Text, Number] = field(default_factory=dict)
    internal: int = field(default=0, metadata={"key": None})


def test_keys_are_renamed_and_values_are_converted():
    content = {"from": "top", "topics": "/image", "gains": {"red": 2}}
    assert validated(Camera, content) == Camera("top", topics=("/image",), gains={"red": 2.0})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"from": None}, "camera.from needs a value."),
        ({"from": 7}, "camera.from must be text, not 7."),
        ({"hz": 0}, "camera.hz must be a number above 0, not 0."),
        ({"hz": True}, "camera.hz must be a number above 0, not True."),
        ({"hz": "5"}, "camera.hz must be a number above 0, without quotes, not '5'."),
        ({"hz": None}, "camera.hz needs a value."),
        ({"topics": ["a", 1]}, "Each entry of camera.topics must be text, not 1."),
        ({"hz": float("inf")}, "camera.hz must be a number whose magnitude is below 1,000,000,000, not inf."),
        ({"flipped": 1}, "camera.flipped must be true or false, not 1."),
        ({"layout": "HWC"}, "camera.layout must be hwc or chw, not 'HWC'."),
        ({"topics": 3}, "camera.topics must be a list, not 3."),
        ({"gains": [1]}, "camera.gains must be 'key: value' lines, not [1]."),
        ({"gains": {1: 1}}, "A key in camera.gains must be text, not 1."),
        ({"gains": {"red": float("nan")}}, "camera.gains.red must be a number, not nan."),
        ({"fliped": True}, "Did you mean flipped?"),
        ({"internal": 1}, "Unknown key in camera: 'internal'"),
    ],
)
def test_a_mistake_is_named_by_its_place_in_the_file(changes, message):
    with pytest.raises(UsageError) as refusal:
        validated(Camera, {"from": "top", **changes}, "camera")
    assert message in str(refusal.value)


def test_a_huge_value_is_quoted_only_in_part():
    with pytest.raises(UsageError) as refusal:
        validated(Camera, {"from": [["x" * 1000] * 1000] * 1000})
    assert len(str(refusal.value)) < 2000
