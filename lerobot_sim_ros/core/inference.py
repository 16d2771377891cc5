"""Defines the values of `--inference.type`, which says whether the robot keeps moving while the policy infers."""

from .errors import Refused

SYNC, ASYNC, RTC = "sync", "async", "rtc"
INFERENCES = (SYNC, ASYNC, RTC)
MEASURED = -1.0  # The placeholder for `--sim.latency_ms=measured`, until the latency has been measured.


def canonical_inference(name: str) -> str:
    """Return an inference type as episode keys store it: "" for the default `sync`, and otherwise its name."""
    return "" if name == SYNC else name


def require_longer_than_threshold(chunk_steps: int, threshold: int | None) -> None:
    """Raise `Refused` unless an action chunk is longer than `--inference.queue_threshold`.

    New actions are requested when at most `threshold` actions are queued. With a chunk of that length or less, the
    queue would never rise above the threshold.
    """
    if threshold is not None and threshold >= chunk_steps:
        raise Refused(
            f"--inference.queue_threshold={threshold} must be below the length of a chunk, which is {chunk_steps}."
        )
