"""Compares hashes to check that episodes which are scored together used the same agent and the same benchmark.

The check applies when a stored run is resumed, and when `merge` joins the shards of a split run. If the older episodes
were stored without one of the hashes, that hash cannot be compared, and the results say so.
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
    "parts": "the checkpoint's files outside its top folder",
    "command": "the agent command",
    "greeting": "the policy server's greeting",
    "policy_source": "the source of the policy's plugin",
    SOURCE: "the benchmark's source and model files",
}
SECRETS = ("command", "greeting")  # The entries of an agent's identity that are salted hashes.
_BEFORE_PARTS = "0.1.0"  # The version stored by every release that hashed only the top folder of a checkpoint.


def reconciled(stored: Header, other: Header, episodes: int, allowed: Collection[str]) -> Header:
    """Check that two runs used the same agent and benchmark, by comparing the hashes of their code and model files.

    Raises `Refused` if the agent or the benchmark changed. Otherwise returns a copy of `stored` that has the hashes
    from `other`.

    Args:
        stored: The settings with which the finished episodes were stored.
        other: The settings of the run or shard that those episodes are to be joined with.
        episodes: The number of finished episodes.
        allowed: The names in `--allow`, which can permit such a change.
    """
    if stored.provenance.agent_changed:
        problem = "The agent changed while these episodes ran, so they come from two different agents. Start a new run."
        refuse_unless_allowed("unverified_agent", {*allowed, *stored.provenance.allowed}, problem)
    settings, description = deepcopy(stored.settings), deepcopy(stored.description)
    unchecked = dict(stored.provenance.unchecked)

    def adopt(ours: Json, theirs: Json, key: str, subject: str, allowance: str) -> None:
        if key not in ours and key in theirs:
            unchecked.setdefault(subject, episodes)
        elif ours.get(key) != theirs.get(key):
            problem = f"{SUBJECTS[subject].capitalize()} changed after {episodes} episode(s) were scored."
            if subject == SOURCE and other.description.newest_source:
                problem += f" The most recently changed file is {other.description.newest_source}."
            refuse_unless_allowed(allowance, allowed, f"{problem} The score would mix two versions.")
            del ours[key]
        if key in theirs:
            ours[key] = theirs[key]

    if description.benchmark == other.description.benchmark:
        adopt(description.versions, other.description.versions, SOURCE, SOURCE, "changed_benchmark")
    if not (description.simulator.components or any(map(has_component_noise, stored.grid.conditions))):
        simulator = replace(description.simulator, components=other.description.simulator.components)
        description = replace(description, simulator=simulator)
    for agent in (settings["agent"], *settings.get("agents", {}).values()):
        if (match := _matching_agent(agent, stored, other)) is None:
            continue
        if agent.get("sha256") != match.get("sha256"):
            agent["sha256"] = match["sha256"]
            unchecked.setdefault("parts", episodes)
        # If the hash is stored, a different base model already counts as a different checkpoint.
        if "base_sha256" not in agent:
            adopt(agent, match, "base_sha256", "base", "changed_agent")
        # Older runs did not store `restart`, because false was the default.
        if "command" not in agent and match.get("restart") is False:
            agent.setdefault("restart", False)
        for key in (*SECRETS, "policy_source"):
            adopt(agent, match, key, key, "changed_agent")
    provenance = replace(stored.provenance, unchecked=unchecked)
    return replace(stored, description=description, settings=settings, provenance=provenance)


def _matching_agent(agent: Json, stored: Header, other: Header) -> Json | None:
    """Return the agent in the `other` run that has the same kind and checkpoint hash as `agent`, or None."""
    for name, candidate in other.agents().items():
        digests = {candidate.get("sha256")}
        if stored.provenance.version == _BEFORE_PARTS:
            digests.add(other.checkpoint(name).get("top_folder_sha256", candidate.get("sha256")))
        if candidate["kind"] == agent["kind"] and agent.get("sha256") in digests:
            return candidate
    return None


def unchecked_caveats(provenance: Provenance) -> list[str]:
    """Return a warning for each input of a run, such as the agent's weights, that may have changed unnoticed.

    That is the case if episodes were stored without a hash of the input, or if the agent does not repeat its own
    actions.
    """
    samples = "The agent does not repeat its own actions, so a change of its weights in the run could not be ruled out."
    return ([samples] if provenance.agent_samples else []) + [
        f"{count} episode(s) were stored without a digest of {what}, so a change could not be ruled out."
        for subject, what in SUBJECTS.items()
        if (count := provenance.unchecked.get(subject))
    ]


def require_same_simulator(first: Description, other: Description, allowed: Collection[str]) -> None:
    """Raise a UsageError if the simulator `other` differs from the `first` simulator that the run started.

    That can happen if `other` runs on another machine, or was restarted.
    """
    trees = first.to_json(), other.to_json()
    sources = {tree["versions"].pop(SOURCE, None) for tree in trees}
    if changed := differences(*trees, ("the first worker", "a later worker")):
        raise UsageError("\n  ".join(["The run's workers run different simulators:", *changed]))
    if len(sources) > 1:
        refuse_unless_allowed("changed_benchmark", allowed, f"{SUBJECTS[SOURCE].capitalize()} changed during the run.")
