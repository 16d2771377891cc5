"""Converts an old or compiled checkpoint into a copy that the current lerobot loads correctly."""

import shutil
import tempfile
from pathlib import Path

from lerobot.policies import make_pre_post_processors
from lerobot.processor import PolicyProcessorPipeline
from lerobot.processor.migrate_policy_normalization import extract_normalization_stats, remove_normalization_layers
from safetensors.torch import load_file, save_file

from ...core.errors import UsageError
from ...core.system.files import publish
from .files import PROCESSOR_FILES, read_config
from .weights import COMPILED

WEIGHTS = "model.safetensors"


def convert_checkpoint(source: Path, target: Path) -> list[str]:
    """Write a copy of the checkpoint that the current lerobot can load, and return a list that describes the changes.

    This does not build the policy, so it does not notice missing weights. They are reported when the copy is loaded.
    """
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} is not empty. Choose another --output_dir.")
    if not (source / WEIGHTS).is_file():
        raise UsageError(f"The checkpoint {source} has no {WEIGHTS}, so it cannot be converted.")
    stored, changes = load_file(source / WEIGHTS), []
    processors: tuple[PolicyProcessorPipeline, ...] = ()
    weights = {key.replace(COMPILED, ""): tensor for key, tensor in stored.items()}
    if weights.keys() != stored.keys():
        changes.append(f"removed torch.compile's '{COMPILED}' from the weight names")
    if not all((source / name).is_file() for name in PROCESSOR_FILES):
        config, found = read_config(source, {}), extract_normalization_stats(weights)
        if not found:
            raise UsageError(
                f"{source} has no processor files, and its weights hold no statistics to make them from. "
                f"Copy {' and '.join(PROCESSOR_FILES)}, with their .safetensors files, from where it was trained."
            )
        # Old weight names have an underscore for each dot, and lerobot turns every underscore back into a dot.
        features = {name.replace("_", "."): name for name in (*config.input_features, *config.output_features)}
        statistics = {features.get(name, name): values for name, values in found.items()}
        processors = make_pre_post_processors(config, dataset_stats=statistics)
        weights = remove_normalization_layers(weights)
        changes.append("moved the normalisation statistics into processor files")
    if not changes:
        raise UsageError(f"{source} needs no conversion.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        skipped = shutil.ignore_patterns(WEIGHTS, ".*")
        draft = shutil.copytree(source, Path(scratch, "policy"), ignore=skipped, copy_function=shutil.copyfile)
        save_file(weights, draft / WEIGHTS)
        for processor in processors:
            processor.save_pretrained(draft)
        publish(draft, target)
    return changes
