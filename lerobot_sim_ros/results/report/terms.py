"""What the report says about outcomes, conditions and types of inference."""

from typing import NamedTuple

from ...core.conditions import levels_of
from ...core.draws import PUSH_STEPS
from ...core.episode.records import Outcome
from ...core.inference import ASYNC, RTC, SYNC

OUTCOMES = {
    Outcome.TERMINATED: "The benchmark ended the episode, because the task was solved or had failed for good.",
    Outcome.TRUNCATED: "The episode reached the benchmark's own step limit.",
    Outcome.CAPPED: "The episode reached this run's step limit, which is lower than the benchmark's.",
    Outcome.UNSTABLE: "The agent's actions made the physics blow up, and the episode was scored up to there.",
    Outcome.ENDED: "A person ended the episode.",
}

INFERENCES = {
    SYNC: "The robot holds still while it waits for the next chunk of actions.",
    ASYNC: "The robot plays its queued actions while the next chunk is inferred.",
    RTC: "Real-time chunking: as with async, and the rest of the old chunk guides the new one.",
}


class Factor(NamedTuple):
    """A sentence about a factor, whose fields are filled with `sizes` at a level."""

    sentence: str
    sizes: dict[str, tuple[float, float, float]]  # by the names of their constants in `sim.conditions`


# This package may not import `sim`, so a test holds these sizes equal to the simulator's.
FACTORS = {
    "camera": Factor(
        "Each camera that is fixed to the world moves by up to {:g} m and turns by up to {:g}°, and its field of view "
        "changes by up to {:.0%}.",
        {
            "CAMERA_SHIFT_M": (0.02, 0.05, 0.10),
            "CAMERA_TURN_DEGREES": (1.0, 2.5, 5.0),
            "FIELD_OF_VIEW_SHARE": (0.02, 0.05, 0.10),
        },
    ),
    "light": Factor(
        "The lights get up to {:g} times brighter or dimmer, turn by up to {:g}°, and change by up to {:.0%} in each "
        "colour channel.",
        {
            "BRIGHTNESS_RATIO": (1.2, 1.5, 1.9),
            "LIGHT_TURN_DEGREES": (10.0, 25.0, 45.0),
            "LIGHT_CAST_SHARE": (0.05, 0.12, 0.25),
        },
    ),
    "colour": Factor(
        "A random paint makes up as much as {:.0%} of the colour of the table, floor and walls.",
        {"PAINT_SHARE": (0.2, 0.45, 0.8)},
    ),
    "friction": Factor(
        "The friction of contacts, and the friction and damping of the objects' joints, are multiplied or divided by "
        "up to {:g}.",
        {"FRICTION_RATIO": (1.5, 3.0, 8.0)},
    ),
    "mass": Factor(
        "The mass and inertia of all objects are multiplied or divided by up to {:g}.",
        {"MASS_RATIO": (1.5, 3.0, 8.0)},
    ),
    "push": Factor(
        f"One object is pushed once, between steps {PUSH_STEPS[0]} and {PUSH_STEPS[1]}, "
        "at up to {:g} m/s and by up to {:g} m.",
        {"PUSH_M_S": (0.4, 0.8, 1.2), "PUSH_M": (0.01, 0.025, 0.05)},
    ),
    "image_noise": Factor(
        "Each channel of each pixel gets Gaussian noise with σ = {:g} of 255.",
        {"GREY_LEVELS": (5.0, 15.0, 40.0)},
    ),
    "state_noise": Factor(
        "The observed state gets Gaussian noise with σ = {:g} metres or radians, scaled to the benchmark's own unit.",
        {"METRES_OR_RADIANS": (0.002, 0.01, 0.03)},
    ),
    "action_noise": Factor(
        "Each action gets Gaussian noise. If the action is a target, σ = {:g} metres or radians, scaled to the "
        "benchmark's own unit. If it is a step, σ = {:.0%} of the largest step.",
        {"METRES_OR_RADIANS": (0.002, 0.01, 0.03), "DELTA_SHARE": (0.05, 0.2, 0.5)},
    ),
}


def explain_condition(condition: str) -> str:
    """Say what a condition such as `camera:1+light:2` changes, and by how much."""
    sentences = [
        FACTORS[factor].sentence.format(*(sizes[level - 1] for sizes in FACTORS[factor].sizes.values()))
        for factor, level in levels_of(condition).items()
    ]
    return " ".join(sentences) or "The benchmark as it is, with nothing changed."
