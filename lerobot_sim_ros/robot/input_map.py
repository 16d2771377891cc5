"""Converts a person's inputs (keys, sticks or a leader arm) to a benchmark's actions, by the rules of a YAML file."""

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
from ..core.system.reading import errors_in, read_yaml
from ..core.validation import Expect, Section, validated

Factor = Annotated[float, Expect("a number", allow_inf_nan=False)]
Latch = Annotated[str, Expect("an input's name, or NAME=NUMBER", lambda text: [float(text.partition("=")[2] or 1)])]


@dataclass(frozen=True)
class Rule(Section):
    """Describes how one action component is computed from the inputs of a keyboard, joystick or leader arm."""

    move: dict[str, Factor] = field(default_factory=dict)  # Each input's change per step, when that input is 1.
    set: dict[str, Factor] = field(default_factory=dict)  # Each input's factor in a sum that becomes the value.
    offset: Factor = 0.0  # A constant that is added to the sum of `set`.
    # Maps "input" or "input=value" to the value that the component takes when that matches, and then keeps.
    latch: dict[Latch, Factor] = field(default_factory=dict)

    def apply(self, held: float, inputs: Mapping[str, float]) -> float:
        """Return the action component's new value for these inputs.

        `held` is the value of that component which would keep the robot still.
        """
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
    """Converts keyboard, joystick or leader arm inputs to actions, with one YAML rule for each action component."""

    def __init__(self, path: Path, description: Description) -> None:
        names, content = description.action.names, read_yaml(path)
        self.own_inputs: list[str] = []  # The inputs that the user's own map names. The caller checks them.
        if path.is_relative_to(shipped("config")):
            # Every sim loads a shipped map, and should not import pydantic for it. Tests validate those maps.
            rules = {name: Rule(**rule) for name, rule in content.items()}
        else:
            with errors_in(path):
                rules = {name: validated(Rule, rule, name) for name, rule in content.items()}
            # A shipped map covers several benchmarks. In the user's own, a name that is not in the action is a typo.
            require_known(f"action in {path}:", rules, names)
            for rule in rules.values():
                self.own_inputs += [name.partition("=")[0] for name in (*rule.move, *rule.set, *rule.latch)]
        self._rules = [rules.get(name, Rule()) for name in names]
        self._bounds = description.action_low, description.action_high
        self.covers_any = bool(rules.keys() & set(names))

    def action(self, held: Floats, inputs: Mapping[str, float]) -> Floats:
        """Return the action for these inputs, clipped to its bounds.

        `held` is the action that would keep the robot still.
        """
        values = self.unbounded(held, inputs)
        return np.where(values == held, held, np.clip(values, *self._bounds)).astype(np.float32)

    def unbounded(self, held: Floats, inputs: Mapping[str, float]) -> NDArray[np.float64]:
        """Return the action that the rules give for these inputs, without clipping it to the action's bounds."""
        return np.array([rule.apply(float(value), inputs) for rule, value in zip(self._rules, held, strict=True)])
