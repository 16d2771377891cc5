"""lerobot's config classes, built from flags without its parser, which reads `sys.argv` and exits."""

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
# The types of the fields that take a name, as classes and as postponed annotations.
_TEXT_TYPES = (str, str | None, Path, Path | None, "str", "str | None", "Path", "Path | None")


def split_plugins(flags: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """A group of flags without its `discover_packages_path`, and the package that this names, if any."""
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
    """Raise for a flag, given without its prefix, that is no field of the class."""
    known = [item.name for item in fields(config_class)]
    for name in flags:
        if name.partition(".")[0] not in known:
            raise unknown("flag", f"--{prefix}.{name}", (f"--{prefix}.{choice}" for choice in known))


def decode_config[T](config_class: type[T], prefix: str, flags: Mapping[str, str]) -> T:
    """`flags` are the `--PREFIX.*` flags without the prefix."""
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
        raise UsageError(f"Bad --{prefix}.* flags: {error}{cause}") from error


def decode_choice[T: draccus.ChoiceRegistry](registry: type[T], prefix: str, flags: Mapping[str, str]) -> T:
    """The config of the subclass that `--PREFIX.type` names."""
    choices = registry.get_known_choices()
    if "type" not in flags:
        raise UsageError(f"--{prefix}.type is required. Choices: {', '.join(choices)}")
    if flags["type"] not in choices:
        raise unknown(f"--{prefix}.type", flags["type"], choices)
    return decode_config(choices[flags["type"]], prefix, {k: v for k, v in flags.items() if k != "type"})


def _value(text: str) -> object:
    """A flag's value is YAML, as in lerobot, but a sentence with a colon or a '#' in it stays text."""
    is_sentence = " " in text and not text.startswith(("[", "{", '"', "'"))
    if is_sentence or not text:
        return text
    parse_yaml(text)  # PyYAML, which lerobot's flags are read with, has no limits of its own
    return yaml.safe_load(text)
