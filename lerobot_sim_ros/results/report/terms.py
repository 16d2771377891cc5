"""Holds the report's explanations of episode outcomes, conditions and inference types."""

from typing import NamedTuple

from ...core import levels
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
    """Holds the report's explanation of one kind of change to the world, such as `camera`.

    `sentence` is a format string. `sizes` has one entry for each of its placeholders, with the values to fill in at
    strengths 1, 2 and 3.
    """

    sentence: str
    sizes: list[tuple[float, float, float]]


FACTORS = {
    "camera": Factor(
        "Each camera that is fixed to the world moves by up to {:g} m and turns by up to {:g}°, and its field of view "
        "changes by up to {:.0%}.",
        [levels.CAMERA_SHIFT_M, levels.CAMERA_TURN_DEGREES, levels.FIELD_OF_VIEW_SHARE],
    ),
    "light": Factor(
        "The lights get up to {:g} times brighter or dimmer, turn by up to {:g}°, and change by up to {:.0%} in each "
        "colour channel.",
        [levels.BRIGHTNESS_RATIO, levels.LIGHT_TURN_DEGREES, levels.LIGHT_CAST_SHARE],
    ),
    "colour": Factor(
        "The colours of the table, floor and walls are blended with a random colour, by up to {:.0%}.",
        [levels.PAINT_SHARE],
    ),
    "friction": Factor(
        "The friction of contacts, and the friction and damping of the objects' joints, are multiplied or divided by "
        "up to {:g}.",
        [levels.FRICTION_RATIO],
    ),
    "mass": Factor(
        "The mass and inertia of all objects are multiplied or divided by up to {:g}.",
        [levels.MASS_RATIO],
    ),
    "push": Factor(
        f"One object is pushed once, between steps {PUSH_STEPS[0]} and {PUSH_STEPS[1]}, "
        "at up to {:g} m/s and by up to {:g} m.",
        [levels.PUSH_M_S, levels.PUSH_M],
    ),
    "image_noise": Factor(
        "Each channel of each pixel gets Gaussian noise with σ = {:g} of 255.",
        [levels.GREY_LEVELS],
    ),
    "state_noise": Factor(
        "The observed state gets Gaussian noise with σ = {:g} metres or radians, scaled to the benchmark's own unit.",
        [levels.METRES_OR_RADIANS],
    ),
    "action_noise": Factor(
        "Each action gets Gaussian noise. If the action is a target, σ = {:g} metres or radians, scaled to the "
        "benchmark's own unit. If it is a delta, σ = {:.0%} of the largest delta.",
        [levels.METRES_OR_RADIANS, levels.DELTA_SHARE],
    ),
}


def explain_condition(condition: str) -> str:
    """Return sentences that say what a condition such as `camera:1+light:2` changes, and by how much."""
    sentences = [
        FACTORS[factor].sentence.format(*(sizes[level - 1] for sizes in FACTORS[factor].sizes))
        for factor, level in levels_of(condition).items()
    ]
    return " ".join(sentences) or "The benchmark as it is, with nothing changed."
