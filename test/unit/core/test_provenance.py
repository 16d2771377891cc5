"""The provenance of a run survives storage in every format version, and that of shards can be merged."""

import json

import pytest
from harness import STORED

from lerobot_sim_ros.core.run.provenance import Provenance, merged

JOURNALS = sorted(STORED.glob("format_*/*/journal.jsonl"))


def stored_form(provenance):
    return json.loads(json.dumps(provenance.to_json()))


@pytest.mark.parametrize("journal", JOURNALS, ids=lambda path: str(path.parent.relative_to(STORED)))
def test_a_stored_provenance_is_written_back_without_a_loss(journal):
    stored = json.loads(journal.read_text().splitlines()[0])["provenance"]
    provenance = Provenance.from_json(stored)
    assert stored_form(provenance) == stored_form(Provenance()) | stored
    assert provenance.version == stored["version"] and provenance.details["packages"] == stored["packages"]


def test_every_field_comes_back_with_its_type():
    provenance = Provenance(
        version="1.0",
        details={"device": "cpu"},
        server_is_shared=False,
        asked_batch_size=0,
        allowed=("fps",),
        unscored={"020": "Its actions are NaN."},
        unchecked={"source": 3},
        agent_changed=True,
    )
    stored = stored_form(provenance)
    assert Provenance.from_json(stored) == provenance
    assert (stored["device"], stored["episodes_with_unchecked_source"]) == ("cpu", 3) and "workers" not in stored


def test_merging_keeps_what_any_shard_has_to_admit():
    first = Provenance("1.0", allowed=("fps",), renderers=("b",), unscored={"x": "NaN"}, unchecked={"source": 1})
    second = Provenance(
        "2.0", allowed=("units",), renderers=("a", "b"), unscored={"y": "cut"}, unchecked={"source": 2, "base": 4}
    )
    assert merged([first, second, Provenance(agent_samples=True)], ["0", "1", "2"], ["changed_agent"]) == Provenance(
        "1.0",
        allowed=("changed_agent", "fps", "units"),
        renderers=("a", "b"),
        merged_from=("0", "1", "2"),
        unscored={"x": "NaN", "y": "cut"},
        unchecked={"source": 3, "base": 4},
        agent_samples=True,
    )
