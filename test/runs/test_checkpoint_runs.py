"""Whole commands convert a checkpoint, refuse one that does not fit, and resume with an adapter."""

import json
import shlex
import shutil

import pytest
from checkpoint_tools import adapter_of, change_tensors, first_chunk
from harness import PUSHT, drop_last_episode, essence, installed, journaled, read_json, run
from safetensors.torch import load_file

from lerobot_sim_ros.core.errors import UsageError

SHORT = ["eval", *PUSHT, "--eval.n_episodes=2", "--eval.max_episode_steps=8", "--workers=1"]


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


def test_a_refusal_comes_before_any_episode_and_an_allowance_is_in_the_results(checkpoint, tmp_path):
    flags = [*SHORT, f"--policy.path={checkpoint('pusht', side=128)}", f"--output_dir={tmp_path}"]
    assert "--allow=image_size" in run(*flags, code=2) and not (tmp_path / "journal.jsonl").exists()
    caveat = "Run with --allow=image_size: frames may have a different size than in training."
    assert caveat in run(*flags, "--allow=image_size") and caveat in (tmp_path / "report.html").read_text()
    assert caveat in read_json(tmp_path / "metrics.json")["caveats"]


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
