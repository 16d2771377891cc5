"""A sim's description is stored as JSON, and every format version of it can be read and written back."""

import json
import math
from dataclasses import replace

import pytest
from descriptions import described
from harness import STORED

from lerobot_sim_ros.core.episode.description import Description

JOURNALS = sorted(STORED.glob("format_*/*/journal.jsonl"))


@pytest.mark.parametrize("journal", JOURNALS, ids=lambda path: str(path.parent.relative_to(STORED)))
def test_a_stored_description_is_written_back_without_a_loss(journal):
    stored = json.loads(journal.read_text().splitlines()[0])["description"]
    description = Description.from_json(stored)
    written = description.to_json()
    assert {name: written[name] for name in stored} == stored
    assert Description.from_json(written) == description and description.simulator.type == stored["benchmark"]


def test_infinite_bounds_several_agents_and_conditions_come_back():
    agents = {"010": {"kind": "checkpoint", "path": "a"}, "020": {"kind": "checkpoint", "path": "b"}}
    description = replace(described("pusht"), action_low=(-math.inf, 0.0), action_high=(1.0, math.inf))
    description = replace(description, agents=agents, conditions=("nominal", "image_noise:1"))
    assert Description.from_json(json.loads(json.dumps(description.to_json(), allow_nan=False))) == description


def test_two_starts_of_one_sim_are_stored_alike():
    description = described("pusht")
    assert replace(description, instance_id="a", run_id="b", newest_source="c").to_json() == description.to_json()
