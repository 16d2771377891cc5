"""Edits checkpoints, and asks them for actions in the process of the test."""

import json
import shutil

import numpy as np
from descriptions import described
from harness import read_json
from safetensors.torch import load_file, save_file

from lerobot_sim_ros.cli.flags.commands import EVAL
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep

PLUGINS = "--policy.discover_packages_path=policy_plugins"


def resolved(folder, *flags, benchmark="pusht"):
    return resolve_eval(parse(EVAL, [f"--env.type={benchmark}", f"--policy.path={folder}", *flags])).agent


def first_chunk(folder, *flags, benchmark="pusht"):
    """Return the checkpoint's actions for one observation, in which each camera shows a different image."""
    description, random = described(benchmark), np.random.default_rng(0)
    (agent,) = resolved(folder, *flags, benchmark=benchmark).make_for_batches(description, 1, 1)
    images = {f.name: random.integers(256, size=f.shape, dtype=np.uint8) for f in description.cameras}
    vectors = {f.name: random.random(f.shape, np.float32) for f in description.features if not f.is_image}
    agent.reset([key := EpisodeKey("any", 0, 0, 0)])
    return agent.act([Observation("", key, 0, TimeStep(vectors, images))])[0].actions.tolist()


def change_tensors(folder, pattern, change):
    for file in folder.glob(pattern):
        save_file(change(load_file(file)), file)


def change_json(path, **changes):
    path.write_text(json.dumps({**read_json(path), **changes}))


def adapter_of(base, folder, modules=("action_head",)):
    from lerobot.policies import get_policy_class

    shutil.copytree(base, folder, ignore=shutil.ignore_patterns("model.safetensors"))
    policy = get_policy_class(read_json(base / "config.json")["type"]).from_pretrained(base)
    policy.config.pretrained_path = base
    lora = {"target_modules": list(modules), "r": 2, "init_lora_weights": False}
    policy.wrap_with_peft(peft_cli_overrides=lora).save_pretrained(folder)
    policy.config.save_pretrained(folder)
    return folder
