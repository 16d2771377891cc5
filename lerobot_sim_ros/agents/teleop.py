"""Lets a person control the robot with a LeRobot teleoperator, at a step rate that a person can follow."""

import time
from contextlib import suppress
from pathlib import Path
from typing import override

import numpy as np
from lerobot.teleoperators import TeleoperatorConfig, TeleopEvents, make_teleoperator_from_config

from ..core.episode.conventions import hold_action
from ..core.episode.description import Description
from ..core.episode.records import EpisodeKey, Observation, Outcome
from ..core.episode.units import Values, small_target_problem, target_problem
from ..core.errors import Refused, RunError, UsageError, explain
from ..core.lerobot_configs import decode_choice, load_plugins
from ..core.run.allowances import refuse_unless_allowed
from ..core.system.files import shipped
from ..robot.input_map import InputMap
from .base import Agent, Decision
from .teleop_spec import TeleopSpec

FASTEST_HZ = 20.0


def teleoperator_config(spec: TeleopSpec) -> TeleoperatorConfig:
    """Return lerobot's teleoperator config for the `--teleop.*` flags."""
    import lerobot.scripts.lerobot_record  # noqa: F401  # This registers all of lerobot-record's teleoperators.

    load_plugins(spec.plugins)
    return decode_choice(TeleoperatorConfig, "teleop", spec.flags)


class TeleopAgent(Agent):
    """Reads actions from a teleoperation device, to which it connects when it is created.

    Each call of `act` sleeps as needed to keep the teleoperation rate, and then reads the device once.
    """

    needs_images = False

    def __init__(self, spec: TeleopSpec, description: Description) -> None:
        self._description, kind = description, spec.flags["type"]
        self._allowed = spec.allow
        path = Path(spec.map_path) if spec.map_path else shipped(f"config/teleop/{kind}.yaml")
        self._map = InputMap(path, description) if spec.map_path or path.is_file() else None
        if self._map and not self._map.covers_any:
            names = ", ".join(description.action.names)
            raise UsageError(f"{path} maps none of this benchmark's actions ({names}). Pass your own --teleop_map.")
        self._period = 1 / (spec.rate_hz or min(description.fps, FASTEST_HZ))
        self._next_at = 0.0
        try:
            self._device = make_teleoperator_from_config(teleoperator_config(spec))
            self._device.connect()
        except Exception as error:
            raise UsageError(f"Cannot connect the teleoperator {kind}: {explain(error)}") from error
        if not self._device.is_connected:
            raise UsageError(f"The teleoperator {kind} did not connect. A keyboard needs an X11 session.")

    @override
    def reset(self, key: EpisodeKey) -> None:
        self._next_at = time.monotonic()

    @override
    def act(self, observation: Observation) -> Decision:
        time.sleep(max(0.0, self._next_at - time.monotonic()))
        self._next_at = max(self._next_at + self._period, time.monotonic())
        inputs, ends_as = self._read()
        names = self._description.action.names
        if self._map:
            if not observation.step:
                self._check_inputs(self._map.own_inputs, inputs)
            last_action = observation.action if observation.step else None
            held = hold_action(self._description, last_action, observation.time_step)
            action = self._map.action(held, inputs)
            self._check_units(self._map.unbounded(held, inputs), observation)
        elif inputs.keys() >= set(names):
            action = np.array([inputs[name] for name in names], np.float32)
            self._check_units(action, observation)
        else:
            raise RunError(
                f"The teleoperator sends {sorted(inputs)}, but the benchmark's actions are {list(names)}. "
                "Pass a --teleop_map that maps the inputs to the actions."
            )
        return Decision(action[None], ends_as=ends_as if observation.step else None)

    def _check_inputs(self, mapped: list[str], sent: dict[str, float]) -> None:
        """Refuse a map that names an input which the teleoperator neither declares nor sends."""
        with suppress(NotImplementedError):  # A keyboard declares no inputs, because any key can be one.
            declared = self._device.action_features
            known = sorted({*declared.get("names", declared), *sent})
            if wrong := [name for name in mapped if name not in known]:
                raise Refused(
                    f"--teleop_map names the input {wrong[0]!r}, but the teleoperator has: {', '.join(known)}"
                )

    def _check_units(self, targets: Values, observation: Observation) -> None:
        description, who = self._description, "The teleoperator"
        problem = target_problem(description, targets, who, in_any=True)
        if not (problem or observation.step):
            problem = small_target_problem(description, targets, observation.time_step.vectors, who)
        refuse_unless_allowed("units", self._allowed, problem and f"{problem} Convert them with a --teleop_map.")

    def _read(self) -> tuple[dict[str, float], Outcome | None]:
        # Queue letters separately, or a letter that is tapped between two steps would be missed.
        if hasattr(self._device, "misc_keys_queue"):
            for key, down in list(self._device.event_queue.queue):
                if down and isinstance(key, str):
                    self._device.misc_keys_queue.put(key)
        action = self._device.get_action()
        # lerobot's keyboard teleoperators remember released keys, which then mask the opposite key. They also forget
        # held keys when they are asked for events. Keeping exactly the held keys avoids both problems.
        pressed = getattr(self._device, "current_pressed", {})
        held = {key: True for key, down in pressed.items() if down}
        events = self._device.get_teleop_events() if hasattr(self._device, "get_teleop_events") else {}
        fresh = {key: down for key, down in held.items() if not isinstance(key, str) or not events}
        pressed.clear()
        pressed.update(fresh)
        meanings = {
            TeleopEvents.RERECORD_EPISODE: Outcome.REDO,
            TeleopEvents.SUCCESS: Outcome.ENDED,
            TeleopEvents.TERMINATE_EPISODE: Outcome.DISCARDED,
        }
        inputs = {str(name): 1.0 if value is None else float(value) for name, value in action.items()}
        return inputs, next((outcome for event, outcome in meanings.items() if events.get(event)), None)
