"""How inference and motion take turns: the values of `--inference.type`, and their spelling in a key."""

from .errors import Refused

SYNC, ASYNC, RTC = "sync", "async", "rtc"
INFERENCES = (SYNC, ASYNC, RTC)
MEASURED = -1.0  # among a request's latencies: the one that is yet to be measured


def inference_in_key(name: str) -> str:
    """Empty for sync, which a key that names none has."""
    return "" if name == SYNC else name


def require_longer_than_threshold(chunk_steps: int, threshold: int | None) -> None:
    """Or the queue would never rise above the threshold."""
    if threshold is not None and threshold >= chunk_steps:
        raise Refused(
            f"--inference.queue_threshold={threshold} must be below the length of a chunk, which is {chunk_steps}."
        )
