"""The description of a run: what each field can change, and how it reaches the nodes."""

import shutil
from dataclasses import dataclass, fields, replace
from operator import attrgetter

import pytest
from harness import PUSHT, STORED

from lerobot_sim_ros import load_results
from lerobot_sim_ros.agents.kinds import KINDS, PythonObjectKind
from lerobot_sim_ros.cli.flags.commands import COMMANDS
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.core.run import header
from lerobot_sim_ros.core.run.provenance import Provenance
from lerobot_sim_ros.core.run.spec import BenchmarkSpec, RunSpec
from lerobot_sim_ros.core.settings import Effect, effect_of, setting
from lerobot_sim_ros.results.statistics import compare
from lerobot_sim_ros.storage.journal import Journal


def test_every_setting_says_what_it_can_change_under_a_name_of_its_own():
    spec = RunSpec()
    parts = [spec.benchmark, spec.conditions, spec.episodes, spec.outputs, spec.resources, spec.robot]
    grouping = {item.name for item in fields(spec) if effect_of(item) is None}
    assert grouping == {"benchmark", "agents", "conditions", "episodes", "outputs", "resources", "robot"}
    assert all(effect_of(item) for part in (*parts, *KINDS.values()) for item in fields(part))
    names = [item.name for part in parts for item in fields(part)]
    assert len(names) == len(set(names))  # Stored settings are flat.


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_fills_a_field_of_its_own(name):
    paths = [flag.to for flag in COMMANDS[name].flags if flag.to]
    assert len(attrgetter(*paths, "__class__")(COMMANDS[name].request())) == len(set(paths)) + 1


@dataclass(frozen=True)
class WithGravity(BenchmarkSpec):
    gravity: float = setting(Effect.SCORE, 9.8)
    theme: str = setting(Effect.NONE, "light")


def test_a_new_setting_is_stored_and_compared_by_its_effect_alone(monkeypatch, tmp_path):
    for module in (header, compare):
        monkeypatch.setattr(module, "RunSpec", lambda: RunSpec(WithGravity()))
    journal = Journal(shutil.copy(STORED / "format_1/eval/journal.jsonl", tmp_path / "journal.jsonl"))

    def asked(**changes):
        spec = RunSpec(WithGravity(max_episode_steps=5, **changes), episodes=replace(RunSpec().episodes, n_episodes=2))
        return header.Header.of(spec, journal.header.description, {"agent": {"kind": "random"}}, Provenance())

    assert len(journal.rewritten(*journal.resumed_header(asked(theme="dark")))) == 2
    with pytest.raises(UsageError, match=r"gravity: the stored run has 9\.8, but this command has 1\.6"):
        Journal(journal.path).resumed_header(asked(gravity=1.6))
    old = load_results(STORED / "format_1/eval")
    new = replace(old, metrics={**old.metrics, "settings": asked(gravity=1.6).identity()})
    with pytest.raises(UsageError, match=r"not comparable:\n  gravity: A has 9\.8, but B has 1\.6$"):
        compare.Comparison.of(old, new)


def test_only_an_agent_in_memory_has_no_time_limit_unless_one_is_given():
    def limit_s(agent, *flags):
        return resolve_eval(parse(COMMANDS["eval"], [*PUSHT, *flags]), agent).resources.timeout_s

    assert limit_s(PythonObjectKind()) > 24 * 3600
    assert (limit_s(PythonObjectKind(), "--timeout_s=60"), limit_s(None, "--agent=external")) == (60, 60)
