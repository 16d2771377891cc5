"""Turns a person's inputs (keys, sticks, a leader arm) into a benchmark's actions, by a YAML map."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ..core.episode.description import Description
from ..core.episode.records import Floats
from ..core.errors import require_known
from ..core.system.files import shipped
from ..core.system.reading import read_yaml
from ..core.validation import Expect, Section, validated

Factor = Annotated[float, Expect("a number", allow_inf_nan=False)]
Latch = Annotated[str, Expect("an input's name, or NAME=NUMBER", lambda text: [float(text.partition("=")[2] or 1)])]


@dataclass(frozen=True)
class Rule(Section):
    """How one action component follows the inputs."""

    move: dict[str, Factor] = field(default_factory=dict)  # input -> change in one step, at input 1
    set: dict[str, Factor] = field(default_factory=dict)  # input -> factor; the sum is the value
    offset: Factor = 0.0  # added to `set`
    latch: dict[Latch, Factor] = field(default_factory=dict)  # "input" or "input=value" -> value to keep

    def apply(self, held: float, inputs: Mapping[str, float]) -> float:
        """The component's new value. `held` is the one that would keep it still."""
        value = held
        if self.set.keys() & inputs.keys():
            value = self.offset + sum(factor * inputs.get(name, 0.0) for name, factor in self.set.items())
        value += sum(change * inputs.get(name, 0.0) for name, change in self.move.items())
        for condition, latched in self.latch.items():
            name, _, wanted = condition.partition("=")
            if inputs.get(name) == float(wanted or 1):
                value = latched
        return value


class InputMap:
    """A map file's rules, one for each component of a benchmark's action."""

    def __init__(self, path: Path, description: Description) -> None:
        names = description.action.names
        rules = {name: validated(Rule, rule, f"{path}: {name}") for name, rule in read_yaml(path).items()}
        # A shipped map covers several benchmarks. In a user's own, a name that is not an action is a typo.
        if not path.is_relative_to(shipped("config")):
            require_known(f"action in {path}:", rules, names)
        self._rules = [rules.get(name, Rule()) for name in names]
        self._bounds = description.action_low, description.action_high
        self.covers_any = bool(rules.keys() & set(names))

    def action(self, held: Floats, inputs: Mapping[str, float]) -> Floats:
        """`held` is the action that would keep the robot still. The result stays within the action's bounds."""
        values = self.unbounded(held, inputs)
        return np.where(values == held, held, np.clip(values, *self._bounds)).astype(np.float32)

    def unbounded(self, held: Floats, inputs: Mapping[str, float]) -> NDArray[np.float64]:
        """Return the action as the rules give it, before its bounds apply."""
        return np.array([rule.apply(float(value), inputs) for rule, value in zip(self._rules, held, strict=True)])
