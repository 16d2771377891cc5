"""Published checkpoints and training runs as they come: compiled, mislabelled, diverged or half written."""

import os
import shutil
from functools import partial

import numpy as np
import pytest
from checkpoint_tools import change_json, change_tensors, first_chunk, resolved
from descriptions import described
from harness import PUSHT, episodes, read_json, run
from safetensors.torch import load_file

from lerobot_sim_ros.cli.flags.commands import EVAL
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep
from lerobot_sim_ros.core.errors import UsageError
from lerobot_sim_ros.core.manifest import local_benchmarks
from perf import reference
from perf.checkpoints import save_checkpoint

BASE_INPUTS = {"observation.state": {"type": "STATE", "shape": [6]}} | {
    f"observation.images.camera{n}": {"type": "VISUAL", "shape": [3, 256, 256]} for n in (1, 2, 3)
}


def stand_in(name, folder, vlm):
    """A small checkpoint with the quirks of the benchmark's published one."""
    if name in ("metaworld", "libero"):
        save_checkpoint(folder, name, "smolvla", vlm_model_name=str(vlm), chunk_size=10)
        quirk = {"input_features": BASE_INPUTS} if name == "metaworld" else {"compile_model": True}
        return change_json(folder / "config.json", **quirk)
    save_checkpoint(folder, name, "diffusion" if name == "pusht" else "act")
    statistics = load_file(next(folder.glob("policy_preprocessor*.safetensors")))
    buffers = {
        "normalize_inputs.buffer_{}.{}".format(*k.replace(".", "_").rsplit("_", 1)): x for k, x in statistics.items()
    }
    change_tensors(folder, "model.safetensors", lambda weights: weights | buffers)
    for path in folder.glob("policy_*"):
        path.unlink()


@pytest.mark.parametrize("name", local_benchmarks())
def test_each_reference_command_runs_its_stand_in_in_a_batch(name, tiny_smolvla, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_in(name, tmp_path / local_benchmarks()[name].reference["checkpoint"], tiny_smolvla.with_name("vlm"))
    *conversions, evaluation = reference.commands(name)
    for words in conversions:
        run(*words, before=partial(os.chdir, tmp_path))
    agent = resolve_eval(parse(EVAL, [*evaluation[1:], "--eval.batch_size=2"])).agent
    benchmark, key = described(name), EpisodeKey("any", 0, 0, 0)
    (batch,) = agent.make_for_batches(benchmark, 1, 1)
    arrays = {f.name: np.zeros(f.shape, f.dtype) for f in benchmark.features}
    images = {camera.name: arrays.pop(camera.name) for camera in benchmark.cameras}
    batch.reset([key, None])
    decision, _ = batch.act([Observation("", key, 0, TimeStep(arrays, images, "Go.")), None])
    assert decision.actions.shape[1] == benchmark.width and np.isfinite(decision.actions).all()
    if name == "metaworld":
        with pytest.raises(UsageError, match=r"pass --policy\.input_features=null --rename_map='{}'"):
            first_chunk(agent.path, benchmark=name)


def test_a_checkpoint_that_was_trained_compiled_runs_uncompiled(checkpoint, tmp_path):
    plain = checkpoint("pusht", kind="diffusion")
    folder = shutil.copytree(plain, tmp_path / "policy")
    change_json(folder / "config.json", compile_model=True)
    change_tensors(folder, "model.safetensors", lambda x: {k.replace(".unet.", ".unet._orig_mod."): x[k] for k in x})
    assert first_chunk(folder) == first_chunk(plain)
    assert "uncompiled" in run("eval", *PUSHT, f"--policy.path={folder}", "--print_plan=true")
    asked = resolved(folder, "--policy.compile_model=true", "--eval.batch_size=4")
    assert asked.footprint.compiles and asked.rows == 1 and not resolved(folder).footprint.compiles


def test_no_time_limit_runs_while_a_policy_compiles(quirky, tmp_path):
    flags = ["--policy.compile_model=true", "--policy.amount=14", "--timeout_s=5", "--sim_timeout_s=13", "--workers=1"]
    run(
        "eval", *quirky, *flags, "--eval.n_episodes=1", "--eval.max_episode_steps=5", f"--output_dir={tmp_path / 'out'}"
    )
    assert not read_json(tmp_path / "out/metrics.json")["reruns"] and episodes(tmp_path / "out")[0].steps == 5
