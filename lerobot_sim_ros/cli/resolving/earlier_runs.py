"""Finds the settings that a run inherits from the run that it resumes, or must share with its other shards."""

import hashlib
import secrets
from dataclasses import replace
from pathlib import Path

from ...core.conditions import has_component_noise
from ...core.run.identity import SECRETS
from ...core.run.spec import RunSpec
from ...core.settings import Json
from ...core.system.files import JOURNAL
from ...core.system.privacy import salt_of
from ...storage.datasets import layout
from ...storage.journal import Journal
from ..flags.parsing import with_field
from .batch_size import resumed_header


def with_stored_settings(run: RunSpec) -> RunSpec:
    """Return the run with the settings that it must copy from the earlier run that it resumes, if there is one.

    These are how textures are rendered, how noise is applied to the state and action components, and the salt for
    hashing secrets. A new run gets a random salt, except that all shards of one evaluation derive the same salt.
    """
    if run.outputs.dataset.repo_id:
        description = layout.latest_description(run.outputs.dataset.folder)
        agent = {}
    else:
        header = resumed_header(run)
        description, agent = (header.description, header.first_agent) if header else (None, {})
    run = with_field(run, "outputs.salt", _salt(run, agent))
    if description is None:
        return run
    simulator, stored = run.benchmark.simulator, description.simulator
    predates_components = not stored.components and any(map(has_component_noise, description.conditions))
    simulator = replace(simulator, look=simulator.look or stored.look, components={} if predates_components else None)
    return with_field(run, "benchmark.simulator", simulator)


def scored_steps(run: RunSpec) -> dict[int, str]:
    """Return the hash of each checkpoint that the resumed run has already scored, by the checkpoint's training step."""
    header = resumed_header(run)
    if header is None or not any("training_step" in header.checkpoint(name) for name in header.agents()):
        return {}
    if header.shard == (0, 1):
        names = {key.agent for key in Journal(Path(run.outputs.output_dir, JOURNAL)).successes}
    else:  # Other shards may have episodes of any checkpoint, and all shards must split the same set of episodes.
        names = set(header.agents())
    return {x["training_step"]: x["sha256"] for x in map(header.checkpoint, names) if "training_step" in x}


def _salt(run: RunSpec, stored_agent: Json) -> str:
    if digest := next((stored_agent[name] for name in SECRETS if name in stored_agent), ""):
        return salt_of(digest)
    if run.episodes.shard == (0, 1):
        return secrets.token_hex(8)
    # `merge` compares the shards' hashes, so all shards need the same salt.
    shared = run.benchmark.simulator.type, run.episodes.seed, run.episodes.shard[1]
    return hashlib.sha256(repr(shared).encode()).hexdigest()[:16]
