"""Loads a policy, and finds the weights that its checkpoint files did not provide.

lerobot's loaders only log missing weights, each in a different way, and some swallow every error. All of them call
torch's `load_state_dict`, so this module intercepts that call.
"""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import torch
from lerobot.utils.random_utils import set_seed
from torch import Tensor, nn

COMPILED = "_orig_mod."  # torch.compile inserts this into every weight name.

# A slot is a tensor's module and attribute name, which stay the same after a move to a device or PEFT's wrapping.
type Slot = tuple[nn.Module, str]


@dataclass
class _Loading:
    trained: set[Slot] = field(default_factory=set)  # The trainable tensors, before PEFT freezes them.
    filled: set[Slot] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)  # Weight names in the files that the policy does not have.
    # These unused weight names belong to a PEFT adapter, or to layers beyond the end of one of the policy's lists.
    extra_layers: set[str] = field(default_factory=set)
    building: bool = False


def load_policy(policy_class: type[nn.Module], make: Callable[[], nn.Module], path: str) -> tuple[nn.Module, str]:
    """Call `make` to build and load a policy, and check that the checkpoint provided all of the policy's weights.

    Return the policy and an error message. The message is "" if the check passes.
    """
    set_seed(0)  # Weights that the files lack must be initialised identically in every worker.
    with _watching(policy_class) as loading:
        policy = make()
    unfilled = {name: (slot, tensor) for name, slot, tensor in _tensors(policy) if slot not in loading.filled}
    trained = loading.trained | _trained(policy)
    missing = [name for name, (slot, _) in unfilled.items() if slot in trained]
    if unfilled and not missing:
        # Frozen tensors may come from a base model that is loaded by name. In that case they do not depend on the seed,
        # and they are not all placeholders such as zeros and ones.
        first = {name: _digest(tensor) for name, (_, tensor) in unfilled.items()}
        if all(tensor.min() == tensor.max() for _, tensor in unfilled.values()):
            missing = list(first)
        else:
            del policy, unfilled, trained
            loading.trained = loading.filled = set()  # Drop the references, or two policies would be in memory.
            set_seed(1)
            policy = make()
            missing = [name for name, _, tensor in _tensors(policy) if name in first and _digest(tensor) != first[name]]
    return policy, _problem(missing, loading, path)


def _problem(missing: list[str], loading: _Loading, path: str) -> str:
    if missing and any(COMPILED in key for key in loading.unused):
        return (
            f"The weights of {path} were saved from torch.compile: their names contain '{COMPILED}', so lerobot would "
            f"leave {len(missing)} tensors random. This command writes a copy that loads: "
            + shlex.join(["lerobot-sim-ros", "convert", path, f"--output_dir={Path(path).name}_converted"])
        )
    if missing:
        unused = f" Its files also have unused weights: {_first_few(sorted(loading.unused))}." if loading.unused else ""
        return (
            f"The checkpoint {path} lacks weights, which lerobot would leave untrained: {_first_few(missing)}.{unused} "
            "Save the whole policy again, and drop any --policy.* flag that changes its architecture."
        )
    if loading.extra_layers:
        return (
            f"The checkpoint {path} has weights for layers that its config leaves out: "
            f"{_first_few(sorted(loading.extra_layers))}. Use the config that it was trained with, and no "
            "--policy.* flag that changes its architecture."
        )
    return ""


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


@contextmanager
def _watching(policy_class: type[nn.Module]) -> Iterator[_Loading]:
    loading, build, load = _Loading(), policy_class.__init__, nn.Module.load_state_dict

    def noting_build(policy: nn.Module, *arguments: object, **options: object) -> None:
        # Weights that the constructor loads, such as an ImageNet backbone, are only the starting point of training.
        loading.building = True
        build(policy, *arguments, **options)
        loading.building = False
        loading.trained |= _trained(policy)

    def noting_load(
        module: nn.Module, state_dict: Mapping[str, Tensor], *arguments: object, **options: object
    ) -> object:
        result = load(module, _for_keys_of(module, state_dict), *arguments, **options)
        if not loading.building:
            missing, tensors = set(result.missing_keys), list(_tensors(module))
            # Tied tensors share their memory, and a file stores only one of them.
            storages = {_storage(tensor) for name, _, tensor in tensors if name not in missing} - {0}
            loading.filled |= {slot for _, slot, tensor in tensors if _storage(tensor) in storages}
            layers = {_unnumbered(name) for name, _, _ in tensors}
            loading.unused |= set(result.unexpected_keys)
            is_adapter = hasattr(module, "peft_config")  # An adapter's file holds only what training changed.
            loading.extra_layers |= {key for key in result.unexpected_keys if is_adapter or _unnumbered(key) in layers}
        return result

    with patch.object(policy_class, "__init__", noting_build), patch.object(nn.Module, "load_state_dict", noting_load):
        yield loading


def _for_keys_of(module: nn.Module, state_dict: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """Rename the weights to match the module's own names, by adding or removing torch.compile's prefix.

    A submodule may have been compiled in training but not now, or the other way round.
    """
    own = nn.Module.state_dict(module, keep_vars=True).keys()
    if not any(COMPILED in key for key in (*own, *state_dict)):
        return state_dict
    by_plain_name = {key.replace(COMPILED, ""): key for key in own}
    return {by_plain_name.get(key.replace(COMPILED, ""), key): tensor for key, tensor in state_dict.items()}


def _tensors(root: nn.Module) -> Iterator[tuple[str, Slot, Tensor]]:
    """Yield each parameter and buffer that a checkpoint should store, as (name, (module, attribute), tensor).

    Integer buffers are left out, because they are counters and indices rather than weights.
    """
    saved = nn.Module.state_dict(root, keep_vars=True).keys()
    for prefix, module in root.named_modules(remove_duplicate=False):
        own = [*module.named_parameters("", False, False), *module.named_buffers("", False, False)]
        for leaf, tensor in own:
            name = f"{prefix}.{leaf}" if prefix else leaf
            if tensor.numel() and (isinstance(tensor, nn.Parameter) or (name in saved and tensor.is_floating_point())):
                yield name, (module, leaf), tensor


def _trained(module: nn.Module, parent_learns: bool = False) -> set[Slot]:
    """Return a (module, attribute name) pair for each tensor that training changes.

    These are the parameters that require gradients, and the buffers of trainable modules, such as a batch norm's
    statistics. A module without parameters counts as trainable if `parent_learns` is set, which means that its parent
    module is trainable.
    """
    parameters = list(module.parameters())
    learns = any(parameter.requires_grad for parameter in parameters) if parameters else parent_learns
    slots = {(module, leaf) for leaf, parameter in module.named_parameters(recurse=False) if parameter.requires_grad}
    if learns:
        slots |= {(module, leaf) for leaf, _ in module.named_buffers(recurse=False)}
    return slots.union(*(_trained(child, learns) for child in module.children()))


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _unnumbered(name: str) -> str:
    return re.sub(r"\.\d+(?=\.)", ".N", name)


def _digest(tensor: Tensor) -> bytes:
    return hashlib.blake2b(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy()).digest()
