"""The sentences of report.html are checked here without a browser."""

import re

from made_up import only_one_scored, summary_of, written

from lerobot_sim_ros.core.conditions import FACTORS
from lerobot_sim_ros.results.report import terms


def test_the_headline_calls_a_tie_a_tie_and_names_the_only_checkpoint_that_was_scored(tmp_path):
    def headline(summary):
        return re.search("<h1>.*?: (.*)</h1>", written(summary, tmp_path).read_text())[1]

    assert headline(summary_of(lambda key: 9, agents="ab")) == "50.0% for each of 2 agents, a tie"
    two_of_three = summary_of(lambda key: 8 if key.agent == "b" else 9, agents="abc")
    assert headline(two_of_three) == "50.0% for a and c, tied for the highest of 3 agents"
    assert headline(only_one_scored(latencies_ms=[0, 100])) == "100.0% success for 020 at 0 ms"
    assert headline(only_one_scored(conditions=["nominal", "mass:1"])) == "100.0% success for 020 under nominal"


def test_each_factor_is_explained_with_its_sizes():
    assert list(terms.FACTORS) == list(FACTORS)
    assert not any("{" in terms.explain_condition(f"{name}:1") for name in FACTORS)
    assert "by up to 0.05 m and turns by up to 2.5°" in terms.explain_condition("camera:2")
