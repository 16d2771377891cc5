"""Whether two sittings or shards ran the same agent on the same benchmark, as far as digests show it.

A resume and `merge` both go by this. A digest that the older side lacks cannot be compared, and the results say so.
"""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import replace

from ..conditions import has_component_noise
from ..differences import differences
from ..episode.description import SOURCE, Description
from ..errors import UsageError
from ..settings import Json
from .allowances import refuse_unless_allowed
from .header import Header
from .provenance import Provenance

SUBJECTS = {
    "base": "the adapter's base model",
    "parts": "the checkpoint's further files",
    "command": "the agent command",
    "greeting": "the policy server's greeting",
    "policy_source": "the source of the policy's plugin",
    SOURCE: "the benchmark's source and model files",
}
SECRETS = ("command", "greeting")  # the digests in an agent's identity that are salted
_BEFORE_PARTS = "0.1.0"  # what every release says it is whose digest of a checkpoint covered only its top folder


def reconciled(stored: Header, other: Header, episodes: int, allowed: Collection[str]) -> Header:
    """Return the stored header with the other's digests, or refuse a change that is not allowed.

    Args:
        stored: The header of episodes that are finished.
        other: The header of the run or shard that they are to be joined with.
        episodes: The number of finished episodes.
        allowed: The names in `--allow`.
    """
    if stored.provenance.agent_changed:
        problem = "The agent changed while these episodes ran, so they are of two agents. Start a new run."
        refuse_unless_allowed("unverified_agent", {*allowed, *stored.provenance.allowed}, problem)
    settings, description = deepcopy(stored.settings), deepcopy(stored.description)
    unchecked = dict(stored.provenance.unchecked)

    def adopt(ours: Json, theirs: Json, key: str, subject: str, allowance: str) -> None:
        if key not in ours and key in theirs:
            unchecked.setdefault(subject, episodes)
        elif ours.get(key) != theirs.get(key):
            problem = f"{SUBJECTS[subject].capitalize()} changed after {episodes} episode(s) were scored."
            if subject == SOURCE and other.description.newest_source:
                problem += f" The last to change was {other.description.newest_source}."
            refuse_unless_allowed(allowance, allowed, f"{problem} One score would be of two different things.")
            del ours[key]
        ours.update({key: theirs[key]} if key in theirs else {})

    if description.benchmark == other.description.benchmark:
        adopt(description.versions, other.description.versions, SOURCE, SOURCE, "changed_benchmark")
    if not (description.simulator.components or any(map(has_component_noise, stored.grid.conditions))):
        simulator = replace(description.simulator, components=other.description.simulator.components)
        description = replace(description, simulator=simulator)
    for agent in (settings["agent"], *settings.get("agents", {}).values()):
        if (partner := _partner(agent, stored, other)) is None:
            continue
        if agent.get("sha256") != partner.get("sha256"):
            agent["sha256"] = partner["sha256"]
            unchecked.setdefault("parts", episodes)
        if "base_sha256" not in agent:  # where it has one, another base model is another checkpoint
            adopt(agent, partner, "base_sha256", "base", "changed_agent")
        if "command" not in agent and partner.get("restart") is False:  # it was not stored while it was the default
            agent.setdefault("restart", False)
        for key in (*SECRETS, "policy_source"):
            adopt(agent, partner, key, key, "changed_agent")
    provenance = replace(stored.provenance, unchecked=unchecked)
    return replace(stored, description=description, settings=settings, provenance=provenance)


def _partner(agent: Json, stored: Header, other: Header) -> Json | None:
    """Return the other run's agent that is meant to be this one."""
    for name, candidate in other.agents().items():
        digests = {candidate.get("sha256")}
        if stored.provenance.version == _BEFORE_PARTS:
            digests.add(other.checkpoint(name).get("top_folder_sha256", candidate.get("sha256")))
        if candidate["kind"] == agent["kind"] and agent.get("sha256") in digests:
            return candidate
    return None


def unchecked_caveats(provenance: Provenance) -> list[str]:
    """Return a sentence for each way in which a run's episodes could not be shown to belong together."""
    samples = "The agent does not repeat its own actions, so nothing shows that it kept its weights throughout the run."
    return ([samples] if provenance.agent_samples else []) + [
        f"{count} episode(s) were stored without a digest of {what}, so a change could not be ruled out."
        for subject, what in SUBJECTS.items()
        if (count := provenance.unchecked.get(subject))
    ]


def require_same_simulator(first: Description, other: Description, allowed: Collection[str]) -> None:
    """Refuse a sim that is not like the run's first, as on another machine or after a restart."""
    trees = first.to_json(), other.to_json()
    sources = {tree["versions"].pop(SOURCE, None) for tree in trees}
    if changed := differences(*trees, ("the first worker", "another")):
        raise UsageError("\n  ".join(["The run's workers run different simulators:", *changed]))
    if len(sources) > 1:
        refuse_unless_allowed("changed_benchmark", allowed, f"{SUBJECTS[SOURCE].capitalize()} changed during the run.")
