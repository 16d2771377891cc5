"""Builds lerobot's config classes from flags. lerobot's own parser is not used, as it reads `sys.argv` and exits."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path

import draccus
import yaml
from lerobot.configs.parser import PluginLoadError, load_plugin
from lerobot.utils.import_utils import register_third_party_plugins

from .errors import UsageError, unknown
from .settings import Json
from .system.reading import parse_yaml

PLUGIN_FLAG = "discover_packages_path"
# The types of the fields whose value stays a string, both as classes and as postponed annotations.
_TEXT_TYPES = (str, str | None, Path, Path | None, "str", "str | None", "Path", "Path | None")


def split_plugins(flags: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Separate `discover_packages_path` from a group of flags. Return the other flags and the plugin packages."""
    rest = {name: text for name, text in flags.items() if name != PLUGIN_FLAG}
    return rest, [flags[PLUGIN_FLAG]] if PLUGIN_FLAG in flags else []


def load_plugins(packages: Iterable[str]) -> None:
    """Import the installed lerobot plugins and these packages, so that their configs are registered."""
    register_third_party_plugins()
    for package in packages:
        try:
            load_plugin(package)
        except (PluginLoadError, AttributeError) as error:
            raise UsageError(f"Cannot load the plugin package {package!r}: {error}") from error


def refuse_unknown_fields(config_class: type, prefix: str, flags: Iterable[str]) -> None:
    """Raise a UsageError if a flag is not a field of the config class. `flags` are names without `--PREFIX.`."""
    known = [item.name for item in fields(config_class)]
    for name in flags:
        if name.partition(".")[0] not in known:
            raise unknown("flag", f"--{prefix}.{name}", (f"--{prefix}.{choice}" for choice in known))


def decode_config[T](config_class: type[T], prefix: str, flags: Mapping[str, str]) -> T:
    """Build a lerobot config from its `--PREFIX.*` flags, or raise a UsageError. `flags` omit the prefix."""
    refuse_unknown_fields(config_class, prefix, flags)
    tree: Json = {}
    textual = {item.name for item in fields(config_class) if item.type in _TEXT_TYPES}  # type: ignore[arg-type]
    try:
        for name, text in flags.items():
            *parents, leaf = name.split(".")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = text if name in textual and text != "null" else _value(text)
        return draccus.decode(config_class, tree)
    except Exception as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise UsageError(f"Invalid --{prefix}.* flags: {error}{cause}") from error


def decode_choice[T: draccus.ChoiceRegistry](registry: type[T], prefix: str, flags: Mapping[str, str]) -> T:
    """Build the lerobot config subclass that `--PREFIX.type` selects, from the other `--PREFIX.*` flags."""
    choices = registry.get_known_choices()
    if "type" not in flags:
        raise UsageError(f"--{prefix}.type is required. Choices: {', '.join(choices)}")
    if flags["type"] not in choices:
        raise unknown(f"--{prefix}.type", flags["type"], choices)
    return decode_config(choices[flags["type"]], prefix, {k: v for k, v in flags.items() if k != "type"})


def _value(text: str) -> object:
    """Parse a flag's value as YAML, as lerobot does. A sentence stays a string, even if it contains ':' or '#'."""
    is_sentence = " " in text and not text.startswith(("[", "{", '"', "'"))
    if is_sentence or not text:
        return text
    parse_yaml(text)  # This enforces our size limits. PyYAML, which lerobot reads flags with, has none.
    return yaml.safe_load(text)
