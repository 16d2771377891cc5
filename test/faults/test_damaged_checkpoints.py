"""A damaged checkpoint is named, and the other checkpoints of a run are still scored."""

import os
import shutil

import pytest
import torch
from checkpoint_tools import change_tensors
from harness import PUSHT, read_json, refused, run


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("policy_preprocessor.json", None, "lerobot-sim-ros convert"),
        ("model.safetensors", lambda content: content[:5000], "Cannot load the checkpoint"),
        ("config.json", lambda content: content[:50], "Cannot read"),
        ("config.json", lambda content: b"".join(content.split()).replace(b"[3,96,96]", b"[96,96,3]"), "(96, 96, 3)"),
    ],
)
def test_a_damaged_checkpoint(name, change, expected, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("pusht"), tmp_path / "policy")
    if change:
        (folder / name).write_bytes(change((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    assert expected in refused(tmp_path, *PUSHT, "--workers=1", f"--policy.path={folder}")


def test_the_bad_checkpoints_of_a_training_run_are_named_and_the_others_scored(checkpoint, tmp_path):
    folders = {
        n: shutil.copytree(checkpoint("pusht"), tmp_path / f"train/checkpoints/{n}/pretrained_model") for n in "123456"
    }
    change_tensors(folders["2"], "model.safetensors", lambda weights: {k: x * torch.nan for k, x in weights.items()})
    os.truncate(folders["4"] / "model.safetensors", 1000)
    (folders["5"] / "policy_postprocessor.json").unlink()
    out = tmp_path / "out"
    flags = ["eval", *PUSHT, "--eval.n_episodes=1", "--eval.max_episode_steps=4", "--workers=1", "--resume=true"]
    flags += [f"--policy.path={tmp_path / 'train'}", f"--output_dir={out}"]
    errors = run(*flags, code=1).partition("error: ")[2]
    assert [line.partition(" could not be scored: ")[0] for line in errors.splitlines()] == ["2", "4", "5"]
    assert [cell["agent"] for cell in read_json(out / "metrics.json")["cells"]] == ["1", "3", "6"]
    assert "2 could not be scored" in (out / "report.html").read_text()
    assert {rerun["key"]["agent"] for rerun in read_json(out / "metrics.json")["reruns"]} <= set("245")
    assert "In B, 2 could not be scored" in run("compare", out, out, code=1)
    for step in "1245":  # A resume keeps the score of a checkpoint that training has deleted since.
        shutil.rmtree(folders[step].parent)
    run(*flags)
    assert [cell["agent"] for cell in read_json(out / "metrics.json")["cells"]] == ["1", "3", "6"]
    grown = run(*flags, "--eval.n_episodes=2", code=1)
    assert "1 could not be scored" in grown and "Until then it had solved 0 of 1 episodes" in grown
