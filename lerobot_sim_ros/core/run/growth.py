"""Whether a run may go on under other settings: it must keep every episode that it has, and may add more."""

from collections.abc import Collection

from ..conditions import as_in_key
from ..differences import differences
from ..inference import RTC
from ..settings import Json
from .header import EpisodeGrid, Header

RESUME_SIDES = "the stored run", "this command"
_MAY_GROW = ("n_episodes", "latencies_ms", "conditions", "inferences", "stop_early", "agent_names", "agent", "agents")


def new_names(stored: Header, asked: Header) -> dict[str, str]:
    """What each stored agent is called now. One that is no longer in the run is left out."""
    old, free = stored.agents(), asked.agents()
    names = {name: name for name in old if free.get(name) == old[name]}
    for name in [name for name in old if name not in names]:
        if alike := [other for other in free if other not in names.values() and free[other] == old[name]]:
            names[name] = alike[0]
    return names


def obstacles(stored: Header, asked: Header, with_episodes: Collection[str]) -> list[str]:
    """Return a line for each reason why the stored episodes, of the named agents, are not among those asked for."""
    old, new = stored.grid, asked.grid
    lines = differences(_fixed(stored, old), _fixed(asked, old), RESUME_SIDES)
    lines += differences(stored.shard, asked.shard, RESUME_SIDES, "shard")
    shrinks = {
        "n_episodes": new.n_episodes < old.n_episodes,
        "latencies_ms": not set(old.latencies_ms) <= set(new.latencies_ms),
        "conditions": not set(map(as_in_key, old.conditions)) <= set(map(as_in_key, new.conditions)),
        "inferences": not set(old.inferences) <= set(new.inferences),
    }
    for name in filter(shrinks.get, shrinks):
        (line,) = differences(getattr(old, name), getattr(new, name), RESUME_SIDES, name)
        lines.append(f"{line}; a resume may add episodes, but not drop any")
    kept = new_names(stored, asked)
    for name, agent in stored.agents().items():
        if name in with_episodes and name not in kept:
            lines += _agent_changes(name, agent, list(asked.agents().values())) or [_left_out(name, stored)]
    return list(dict.fromkeys(lines))


def _fixed(header: Header, stored: EpisodeGrid) -> Json:
    """A setting that no stored episode depends on is still free."""
    matters = {"queue_threshold": stored.names_inference, "rtc": RTC in stored.inferences}
    return {name: x for name, x in header.identity().items() if name not in _MAY_GROW and matters.get(name, True)}


def _agent_changes(name: str, agent: Json, asked: list[Json]) -> list[str]:
    same_files = [other for other in asked if other.get("sha256") == agent.get("sha256")]
    meant = same_files or (asked if not name and len(asked) == 1 else [])
    return differences(agent, meant[0], RESUME_SIDES, "agent") if meant else []


def _left_out(name: str, stored: Header) -> str:
    checkpoint = stored.checkpoint(name)
    step = f"; it was training step {checkpoint['training_step']}" if "training_step" in checkpoint else ""
    return f"the agent {name or 'that it started with'} is left out, or its files have changed{step}"
