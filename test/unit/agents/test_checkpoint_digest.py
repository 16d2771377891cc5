"""The digest of a checkpoint covers all of its parts, and nothing else."""

import shutil

from checkpoint_tools import PLUGINS, change_json, resolved
from harness import write

from lerobot_sim_ros.core.system.sources import source_of


def test_all_parts_of_a_checkpoint_count_and_what_lies_nearby_does_not(tiny_smolvla, checkpoint, tmp_path):
    folder, vlm = (shutil.copytree(tiny_smolvla.with_name(name), tmp_path / name) for name in ("policy", "vlm"))
    change_json(folder / "config.json", vlm_model_name=str(vlm))
    digests = [resolved(folder).sha256]
    write(folder, dict.fromkeys(["notes.txt", "eval_info.json", "plot.py", "eval/journal.jsonl", "a.csv"], "{}"))
    assert resolved(folder).sha256 == digests[0]
    for path in (folder / "tokenizer/tokenizer.json", folder / "vae/model.safetensors", vlm / "tokenizer.json"):
        write(path.parent, {path.name: "{}"})
        digests.append(resolved(folder).sha256)
    assert len(set(digests)) == 4
    plain = resolved(checkpoint("pusht"), "--resume=true", f"--output_dir={tmp_path / 'out'}")
    assert plain.sha256 == plain.top_folder_sha256 and "policy_source" not in plain.identity()
    plugin = shutil.copytree(checkpoint("pusht"), tmp_path / "plugin")
    change_json(plugin / "config.json", type="declaring")
    assert resolved(plugin, PLUGINS).identity()["policy_source"] == source_of(["policy_plugins"]).digest != ""
