"""The policy that is scored is the one that was trained, or the run stops before its first episode."""

import json
import re
import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from checkpoint_tools import PLUGINS, adapter_of, change_json, change_tensors, first_chunk, resolved
from descriptions import described
from harness import read_json
from safetensors.torch import load_file, save_file

from lerobot_sim_ros.agents.checkpoint import extras
from lerobot_sim_ros.agents.checkpoint.conversion import convert_checkpoint
from lerobot_sim_ros.agents.checkpoint.loading import select_device
from lerobot_sim_ros.agents.policy.compatibility import control_problem
from lerobot_sim_ros.agents.policy.random_state import RandomState
from lerobot_sim_ros.core.errors import UsageError

SCENE, WRIST = "observation.images.image", "observation.images.image2"
HAND, TABLE = "observation.images.hand", "observation.images.table"


def without(part):
    return lambda tensors: {key: tensor for key, tensor in tensors.items() if part not in key}


def store_rename_map(folder, renames):
    content = read_json(folder / "policy_preprocessor.json")
    content["steps"][0]["config"]["rename_map"] = renames
    change_json(folder / "policy_preprocessor.json", **content)


@pytest.mark.parametrize("part", [".decoder.", "encoder.layers.0.norm1.weight", "bn1.running_var"])
def test_missing_weights_are_named(part, act):
    intact = first_chunk(act)
    change_tensors(act, "model.safetensors", without(part))
    with pytest.raises(UsageError, match=rf"(?s)lacks weights.*{re.escape(part)}.*--allow=weights"):
        first_chunk(act)
    if part == ".decoder.":  # This shows that the loaded weights decide the actions.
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
    # The backbone was changed by training in the first case, and is random in the second.
    for flag in ("--policy.frozen=false", "--policy.base=null"):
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
    with pytest.raises(UsageError, match="Pair the features yourself") as refusal:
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
    with pytest.raises(UsageError, match=r"at 360 x 360.*renders 128 x 128. Pass --env.observation_height=360"):
        first_chunk(checkpoint("libero"), benchmark="libero")
    assert first_chunk(checkpoint("pusht", kind="diffusion", side=128))
    plugin = shutil.copytree(checkpoint("pusht", side=128), tmp_path / "policy")
    change_json(plugin / "config.json", type="declaring")
    assert first_chunk(plugin, PLUGINS, "--policy.resizes=true")
    with pytest.raises(UsageError, match="128 x 128"):
        first_chunk(plugin, PLUGINS)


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
    assert resolved(adapter).footprint.memory_gb > resolved(act).footprint.memory_gb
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
    # This package's own extras install all that the policy needs.
    assert extras.install_advice(kind, is_adapter=True) == ""
    monkeypatch.setattr(extras, "_is_installed", lambda name: name != package)
    assert f"needs {package}. Run: pip install 'lerobot[{extra}]==" in extras.install_advice(kind, is_adapter=False)
