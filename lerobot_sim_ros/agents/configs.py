"""lerobot's config classes, built from flags without its parser, which reads `sys.argv` and exits."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import draccus
import yaml
from lerobot.configs.parser import PluginLoadError, load_plugin
from lerobot.utils.import_utils import register_third_party_plugins

from ..errors import UsageError, unknown


def load_plugins(packages: Iterable[str]) -> None:
    register_third_party_plugins()
    for package in packages:
        try:
            load_plugin(package)
        except (PluginLoadError, AttributeError) as error:
            raise UsageError(f"Cannot load the plugin package {package!r}: {error}") from error


def refuse_unknown_fields(config_class: type, prefix: str, flags: Iterable[str]) -> None:
    known = [item.name for item in fields(config_class)]
    for name in flags:
        if name.partition(".")[0] not in known:
            raise unknown("flag", f"--{prefix}.{name}", (f"--{prefix}.{choice}" for choice in known))


def decode_config(config_class: type, prefix: str, flags: Mapping[str, str]) -> Any:
    """`flags` are the `--PREFIX.*` flags without the prefix."""
    refuse_unknown_fields(config_class, prefix, flags)
    tree: dict[str, Any] = {}
    try:
        for name, text in flags.items():
            *parents, leaf = name.split(".")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = _value(text)
        return draccus.decode(config_class, tree)
    except Exception as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise UsageError(f"Bad --{prefix}.* flags: {error}{cause}") from error


def decode_choice(registry: Any, prefix: str, flags: Mapping[str, str]) -> Any:
    """The config of the subclass that `--PREFIX.type` names."""
    choices = registry.get_known_choices()
    if "type" not in flags:
        raise UsageError(f"--{prefix}.type is required. Choices: {', '.join(choices)}")
    if flags["type"] not in choices:
        raise unknown(f"--{prefix}.type", flags["type"], choices)
    return decode_config(choices[flags["type"]], prefix, {k: v for k, v in flags.items() if k != "type"})


def _value(text: str) -> Any:
    """A flag's value is YAML, as in lerobot, but a sentence with a colon or a '#' in it stays text."""
    is_sentence = " " in text and not text.startswith(("[", "{", '"', "'"))
    return text if is_sentence or not text else yaml.safe_load(text)
