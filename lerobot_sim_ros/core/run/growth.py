"""Decides whether a stored run may be resumed with different settings.

The new settings may add episodes to the run, but must still include every episode that has finished.
"""

from collections.abc import Collection

from ..conditions import canonical_condition
from ..differences import differences
from ..inference import RTC
from ..settings import Json
from .header import EpisodeGrid, Header

RESUME_SIDES = "the stored run", "this command"
_MAY_GROW = ("n_episodes", "latencies_ms", "conditions", "inferences", "stop_early", "agent_names", "agent", "agents")


def new_names(stored: Header, asked: Header) -> dict[str, str]:
    """Map each agent's name in the stored run to its name in the resumed run. Agents that were removed are omitted."""
    old, new = stored.agents(), asked.agents()
    names = {name: name for name in old if new.get(name) == old[name]}
    for name in [name for name in old if name not in names]:
        if matches := [other for other in new if other not in names.values() and new[other] == old[name]]:
            names[name] = matches[0]
    return names


def obstacles(stored: Header, asked: Header, with_episodes: Collection[str]) -> list[str]:
    """Return one line for each reason why the `stored` run cannot be resumed with the `asked` settings.

    `with_episodes` names the agents that have finished episodes, and so must stay in the run.
    """
    old, new = stored.grid, asked.grid
    lines = differences(_fixed_settings(stored, old), _fixed_settings(asked, old), RESUME_SIDES)
    lines += differences(stored.shard, asked.shard, RESUME_SIDES, "shard")
    shrinks = {
        "n_episodes": new.n_episodes < old.n_episodes,
        "latencies_ms": not set(old.latencies_ms) <= set(new.latencies_ms),
        "conditions": not set(map(canonical_condition, old.conditions))
        <= set(map(canonical_condition, new.conditions)),
        "inferences": not set(old.inferences) <= set(new.inferences),
    }
    for name in filter(shrinks.get, shrinks):
        (line,) = differences(getattr(old, name), getattr(new, name), RESUME_SIDES, name)
        lines.append(f"{line}; a resume may add episodes, but not drop any")
    kept = new_names(stored, asked)
    for name, agent in stored.agents().items():
        if name in with_episodes and name not in kept:
            lines += _agent_changes(name, agent, list(asked.agents().values())) or [_missing_agent(name, stored)]
    return list(dict.fromkeys(lines))


def _fixed_settings(header: Header, stored: EpisodeGrid) -> Json:
    """Return the settings that a resume must not change, which are those that the stored episodes depend on."""
    matters = {"queue_threshold": stored.has_async_inference, "rtc": RTC in stored.inferences}
    settings = header.identity()
    return {name: settings[name] for name in settings if name not in _MAY_GROW and matters.get(name, True)}


def _agent_changes(name: str, agent: Json, asked: list[Json]) -> list[str]:
    """Return a line for each setting in which a stored agent differs from its likely replacement among `asked`.

    `asked` holds the agents of the resuming command. The result is empty if none of them seems to be the replacement.
    """
    same_files = [other for other in asked if other.get("sha256") == agent.get("sha256")]
    candidates = same_files or (asked if not name and len(asked) == 1 else [])
    return differences(agent, candidates[0], RESUME_SIDES, "agent") if candidates else []


def _missing_agent(name: str, stored: Header) -> str:
    checkpoint = stored.checkpoint(name)
    step = f"; it was training step {checkpoint['training_step']}" if "training_step" in checkpoint else ""
    return f"the agent {name or 'of the stored run'} is left out of this command, or its files have changed{step}"
