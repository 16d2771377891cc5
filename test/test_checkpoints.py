"""The policy that is scored is the one that was trained, or the run stops before its first episode."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from harness import PUSHT, ROOT, drop_last_episode, essence, installed, journaled, read_json, run
from safetensors.torch import load_file, save_file

from lerobot_sim_ros.agents.checkpoint import extras
from lerobot_sim_ros.agents.checkpoint.conversion import convert_checkpoint
from lerobot_sim_ros.agents.checkpoint.loading import select_device
from lerobot_sim_ros.agents.policy.compatibility import control_problem
from lerobot_sim_ros.agents.policy.random_state import RandomState
from lerobot_sim_ros.cli.flags.commands import EVAL
from lerobot_sim_ros.cli.flags.parsing import parse
from lerobot_sim_ros.cli.resolving.run import resolve_eval
from lerobot_sim_ros.core.episode.description import Description
from lerobot_sim_ros.core.episode.records import EpisodeKey, Observation, TimeStep
from lerobot_sim_ros.core.errors import UsageError

SCENE, WRIST = "observation.images.image", "observation.images.image2"
HAND, TABLE = "observation.images.hand", "observation.images.table"
PLUGINS = "--policy.discover_packages_path=policy_plugins"
SHORT = ["eval", *PUSHT, "--eval.n_episodes=2", "--eval.max_episode_steps=8", "--workers=1"]


def described(benchmark):
    """As test_golden.py finds the real simulator to be. LIBERO's cameras are 128 x 128 there."""
    golden = read_json(ROOT / "test/golden" / benchmark / "conventions.json")
    del golden["mirrored"], golden["states"]
    low, high = np.tile(
        [[0.0], [512.0]] if benchmark == "pusht" else [[-1.0], [1.0]], golden["action"]["shape"]
    ).tolist()
    rest = {"action_low": low, "action_high": high, "suites": {"any": [0]}, "max_episode_steps": 9}
    return Description.from_json({"benchmark": benchmark, **golden, **rest})


def resolved(folder, *flags, benchmark="pusht"):
    return resolve_eval(parse(EVAL, [f"--env.type={benchmark}", f"--policy.path={folder}", *flags])).agent


def first_chunk(folder, *flags, benchmark="pusht"):
    """What the checkpoint answers to one observation, in which each camera shows something else."""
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


def without(part):
    return lambda tensors: {key: tensor for key, tensor in tensors.items() if part not in key}


def store_rename_map(folder, renames):
    content = read_json(folder / "policy_preprocessor.json")
    content["steps"][0]["config"]["rename_map"] = renames
    change_json(folder / "policy_preprocessor.json", **content)


def adapter_of(base, folder, modules=("action_head",)):
    from lerobot.policies import get_policy_class

    shutil.copytree(base, folder, ignore=shutil.ignore_patterns("model.safetensors"))
    policy = get_policy_class(read_json(base / "config.json")["type"]).from_pretrained(base)
    policy.config.pretrained_path = base
    lora = {"target_modules": list(modules), "r": 2, "init_lora_weights": False}
    policy.wrap_with_peft(peft_cli_overrides=lora).save_pretrained(folder)
    policy.config.save_pretrained(folder)
    return folder


@pytest.fixture
def act(checkpoint, tmp_path):
    return shutil.copytree(checkpoint("pusht"), tmp_path / "policy")


@pytest.mark.parametrize("part", [".decoder.", "encoder.layers.0.norm1.weight", "bn1.running_var"])
def test_missing_weights_are_named(part, act):
    intact = first_chunk(act)
    change_tensors(act, "model.safetensors", without(part))
    with pytest.raises(UsageError, match=rf"(?s)lacks weights.*{re.escape(part)}.*--allow=weights"):
        first_chunk(act)
    if part == ".decoder.":  # so no test passes with weights that were never loaded
        assert first_chunk(act, "--allow=weights") != intact


def test_trained_layers_that_a_flag_cuts_off_are_named(checkpoint):
    with pytest.raises(UsageError, match=r"leaves out: model\.encoder\.layers\.1\."):
        first_chunk(checkpoint("pusht", n_encoder_layers=2), "--policy.n_encoder_layers=1")


def test_tied_weights_and_a_frozen_base_need_not_be_in_the_file(act, tmp_path):
    intact, prefix = first_chunk(act), "model.backbone."
    weights = load_file(act / "model.safetensors")
    backbone = {key.removeprefix(prefix): tensor for key, tensor in weights.items() if key.startswith(prefix)}
    save_file(backbone, tmp_path / "base.safetensors")
    change_tensors(act, "model.safetensors", without(prefix))
    change_json(act / "config.json", type="based", base=str(tmp_path / "base.safetensors"))
    assert first_chunk(act, PLUGINS) == intact[:1]
    for flag in ("--policy.frozen=false", "--policy.base=null"):  # training changed it; it is random
        with pytest.raises(UsageError, match=r"lacks weights.*model\.backbone\."):
            first_chunk(act, PLUGINS, flag)


def test_a_checkpoint_saved_from_torch_compile_and_its_converted_copy_are_the_original(act, tmp_path):
    intact = first_chunk(act)
    change_tensors(act, "model.safetensors", lambda tensors: {f"_orig_mod.{key}": x for key, x in tensors.items()})
    assert first_chunk(act) == intact
    convert_checkpoint(act, tmp_path / "converted")
    assert first_chunk(tmp_path / "converted") == intact
    with pytest.raises(UsageError, match="not empty"):
        convert_checkpoint(act, tmp_path / "converted")


def test_the_printed_command_converts_an_old_diffusion_checkpoint(checkpoint, tmp_path):
    """It keeps its statistics among its weights, under keys in which a dot and an underscore look alike."""
    rename = '--rename_map={"observation.image": "observation.images.top_left"}'
    modern = checkpoint("pusht", kind="diffusion", rename_map={"observation.image": "observation.images.top_left"})
    old = shutil.copytree(modern, tmp_path / "old", ignore=shutil.ignore_patterns("policy_*"))
    statistics = load_file(next(modern.glob("policy_preprocessor*.safetensors")))
    buffers = {
        "normalize_inputs.buffer_{}.{}".format(*key.replace(".", "_").rsplit("_", 1)): x
        for key, x in statistics.items()
    }
    change_tensors(old, "model.safetensors", lambda weights: weights | buffers)
    with pytest.raises(UsageError, match="Convert it: ") as refusal:
        first_chunk(old)
    installed(*shlex.split(str(refusal.value).partition("Convert it: ")[2])[1:], cwd=tmp_path).wait()
    assert first_chunk(tmp_path / "old_converted", rename) == first_chunk(modern, rename)


@pytest.mark.parametrize(
    ("files", "name"),
    [("policy_pre*", "observation.image"), ("policy_pre*", "observation.state"), ("policy_post*", "action")],
)
def test_statistics_under_another_key_are_named(files, name, act):
    change_tensors(act, f"{files}.safetensors", lambda x: {k.replace(name, f"so100.{name}"): x[k] for k in x})
    with pytest.raises(UsageError, match=f"no normalisation statistics for {name}, so.*so100.{name}"):
        first_chunk(act)


@pytest.mark.parametrize("side", ["preprocessor", "postprocessor"])
def test_a_processor_without_its_normaliser_is_named(side, act):
    steps = read_json(act / f"policy_{side}.json")["steps"]
    change_json(
        act / f"policy_{side}.json", steps=[step for step in steps if "normalizer" not in step["registry_name"]]
    )
    with pytest.raises(UsageError, match=f"{side} applies no normalisation statistics"):
        first_chunk(act)


def test_the_stored_rename_map_is_used_and_none_is_guessed_by_order(checkpoint, tmp_path):
    folder = shutil.copytree(
        checkpoint("libero", side=128, rename_map={SCENE: HAND, WRIST: TABLE}), tmp_path / "policy"
    )
    right, swapped = {WRIST: HAND, SCENE: TABLE}, {SCENE: HAND, WRIST: TABLE}
    with pytest.raises(UsageError, match="Only you know which is which") as refusal:
        first_chunk(folder, benchmark="libero")
    assert "It fits" not in str(refusal.value)
    expected = first_chunk(folder, f"--rename_map={json.dumps(right)}", benchmark="libero")
    store_rename_map(folder, right)
    assert first_chunk(folder, benchmark="libero") == expected
    with pytest.raises(UsageError, match=f"in training it went to {TABLE}"):
        first_chunk(folder, f"--rename_map={json.dumps(swapped)}", benchmark="libero")
    assert (
        first_chunk(folder, f"--rename_map={json.dumps(swapped)}", "--allow=rename_map", benchmark="libero") != expected
    )


def test_frames_of_another_size_are_for_policies_that_resize(checkpoint, tmp_path):
    with pytest.raises(UsageError, match=r"at 360 x 360.*draws 128 x 128. Pass --env.observation_height=360"):
        first_chunk(checkpoint("libero"), benchmark="libero")
    assert first_chunk(checkpoint("pusht", kind="diffusion", side=128))
    plugin = shutil.copytree(checkpoint("pusht", side=128), tmp_path / "policy")
    change_json(plugin / "config.json", type="declaring")
    assert first_chunk(plugin, PLUGINS, "--policy.resizes=true")
    with pytest.raises(UsageError, match="128 x 128"):
        first_chunk(plugin, PLUGINS)


def test_a_refusal_comes_before_any_episode_and_an_allowance_is_in_the_results(checkpoint, tmp_path):
    flags = [*SHORT, f"--policy.path={checkpoint('pusht', side=128)}", f"--output_dir={tmp_path}"]
    assert "--allow=image_size" in run(*flags, code=2) and not (tmp_path / "journal.jsonl").exists()
    caveat = "Run with --allow=image_size: frames may have another size than in training."
    assert caveat in run(*flags, "--allow=image_size") and caveat in (tmp_path / "report.html").read_text()
    assert caveat in read_json(tmp_path / "metrics.json")["caveats"]


@pytest.mark.parametrize(("kind", "needed", "other"), [("xvla", "eef_pose", "delta"), ("cosmos3", "delta", "eef_pose")])
def test_targets_are_not_taken_for_steps_nor_steps_for_targets(kind, needed, other):
    from lerobot import policies

    _, postprocessor = getattr(policies, f"make_{kind}_libero_pre_post_processors")()
    config = Mock(type=kind, action_feature_names=None)
    assert not control_problem(replace(described("libero"), control_mode=needed), config, postprocessor)
    assert "--env.control_mode=" in control_problem(
        replace(described("libero"), control_mode=other), config, postprocessor
    )


def test_action_names_from_training_must_be_in_the_benchmarks_order(act):
    change_json(act / "config.json", type="based", action_feature_names=["agent.y", "agent.x"])
    with pytest.raises(UsageError, match=r"trained to command agent\.y, agent\.x"):
        first_chunk(act, PLUGINS)
    assert first_chunk(act, PLUGINS, '--policy.action_feature_names=["agent.x", "agent.y"]')


def test_only_a_policy_that_is_known_to_ignore_frames_acts_ahead_of_them(act, tmp_path):
    """A chunk of one action means that the next frame is drawn and shown."""
    assert len(first_chunk(act)) == len(first_chunk(adapter_of(act, tmp_path / "lora"))) == 4
    with_step = shutil.copytree(act, tmp_path / "with_step")
    steps = read_json(act / "policy_preprocessor.json")["steps"]
    change_json(
        with_step / "policy_preprocessor.json", steps=[*steps, {"registry_name": "test_afterimage", "config": {}}]
    )
    assert len(first_chunk(with_step, PLUGINS)) == 1
    change_json(act / "config.json", type="declaring")
    assert len(first_chunk(act, PLUGINS)) == 4
    assert len(first_chunk(act, PLUGINS, "--policy.current_observation_only=false")) == 1
    change_json(act / "config.json", type="remembering")
    assert len(first_chunk(act, "--policy.discover_packages_path=remembering_policy")) == 1
    assert len(first_chunk(adapter_of(act, tmp_path / "wrapped"))) == 1


def test_an_adapter_and_its_base_are_both_whole(act, tmp_path):
    adapter = adapter_of(act, tmp_path / "lora")
    assert first_chunk(adapter) != first_chunk(act)
    assert resolved(adapter).memory_gb > resolved(act).memory_gb
    change_tensors(adapter, "adapter_model.safetensors", without("lora_B"))
    with pytest.raises(UsageError, match=r"lacks weights.*lora_B"):
        first_chunk(adapter)
    adapter = adapter_of(act, tmp_path / "more", ["action_head", "linear1"])
    change_json(adapter / "adapter_config.json", target_modules=["linear1"])
    with pytest.raises(UsageError, match=r"leaves out: .*action_head\.lora_A"):
        first_chunk(adapter)
    adapter = adapter_of(act, tmp_path / "second")
    change_tensors(act, "model.safetensors", without("encoder.layers.0.norm1"))
    with pytest.raises(UsageError, match=r"lacks weights.*norm1"):
        first_chunk(adapter)
    shutil.rmtree(act)
    with pytest.raises(UsageError, match="needs its base model"):
        first_chunk(adapter)


def test_a_run_in_an_adapters_own_folder_resumes_only_with_the_same_base(act, tmp_path):
    adapter = adapter_of(act, tmp_path / "lora")
    flags = [*SHORT, f"--policy.path={adapter}", f"--output_dir={adapter}", "--resume=true"]
    run(*flags)
    expected, weights = essence(adapter), (act / "model.safetensors").read_bytes()
    drop_last_episode(adapter)
    change_tensors(act, "model.safetensors", lambda tensors: {key: 2 * tensor for key, tensor in tensors.items()})
    assert "agent.base_sha256" in run(*flags, code=2) and journaled(adapter) == 1
    (act / "model.safetensors").write_bytes(weights)
    # Format 1 has no hash of the base. Such a run resumes too, and says what was not checked.
    header, rest = (adapter / "journal.jsonl").read_text().split("\n", 1)
    old = {**json.loads(header), "format_version": 1}
    del old["settings"]["agent"]["base_sha256"]
    (adapter / "journal.jsonl").write_text(f"{json.dumps(old)}\n{rest}")
    assert "1 episode(s) were stored without a digest of the adapter's base" in run(*flags)
    assert essence(adapter) == expected


def test_the_random_state_is_that_of_the_policys_own_device(monkeypatch):
    """With a stand-in for torch.cuda, since this takes two GPUs."""
    cuda, device = Mock(), torch.device("cuda:1")
    monkeypatch.setattr(torch, "get_device_module", lambda _: cuda)
    select_device(device)
    RandomState(device).restore()
    cuda.set_device.assert_called_once_with(device)
    cuda.get_rng_state.assert_called_once_with(device)
    cuda.set_rng_state.assert_called_once_with(cuda.get_rng_state.return_value, device)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_without_a_gpu_cuda_falls_back_as_in_lerobot(act, capsys):
    assert first_chunk(act, "--policy.device=cuda", "--tf32=null") == first_chunk(act)
    assert "not available here. Using cpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "package", "extra"), [("smolvla", "num2words", "smolvla"), ("pi05", "sentencepiece", "pi")]
)
def test_a_policys_missing_package_is_named_with_its_extra(kind, package, extra, monkeypatch):
    assert extras.install_advice(kind, is_adapter=True) == ""  # our own extras install all of them
    monkeypatch.setattr(extras, "_is_installed", lambda name: name != package)
    assert f"needs {package}. Run: pip install 'lerobot[{extra}]==" in extras.install_advice(kind, is_adapter=False)
