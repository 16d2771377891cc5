"""Hashes the files that can affect a score: those of a checkpoint, or the source code and models of a plugin.

A file is included if its type is always relevant, or if an included file mentions its name. Results, caches and other
files that merely lie in the same folder are not included.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

from .files import JOURNAL, RESULT_FILES

MODEL_FILES = ("*.xml", "*.mjcf", "*.urdf", "*.xacro", "*.sdf", "*.usd*", "*.bddl", "*.stl", "*.obj", "*.dae", "*.msh")
_TEXT_SUFFIXES = {".py", ".json", ".yaml", ".yml", ".toml", ".xml", ".mjcf", ".urdf", ".xacro", ".sdf", ".mtl"}
_MOST_TEXT_BYTES = 1_000_000  # A larger file is treated as data, and is not searched for the names of other files.
_BY_PRODUCT = re.compile(r"\..*|.*(~|\.(log|md|mp4|gif|mcap|pyc|tmp|bak))|(.*[_.-])?(cache[ds]?|logs?)([_.-].*)?")
_OUTPUT_FOLDER = re.compile(r"__pycache__|outputs?|results?|videos?|runs|wandb|checkpoints|training_state|node_modules")
# A folder with one of these files holds a run, a dataset, a bag, a different checkpoint or a Python environment.
_OUTPUT_MARKS = (JOURNAL, "eval_info.json", "meta/info.json", "bag_0.mcap", "policy_preprocessor.json", "pyvenv.cfg")
_QUOTED = re.compile(r"""["']([^"'\n]{1,400})["']""")
_WRITES = re.compile(r"""open\(.*["'][wax][bt+]*["']|\.(write_text|write_bytes|to_csv|save\w*)\(|FileHandler\(""")
# This matches attributes and constants only, because a local variable's name may be reused for other files.
_LASTING_NAME = r"(self\.\w+|\b[A-Z][A-Z_0-9]+)"
_WRITTEN = re.compile(rf"(?:open|to_csv|save\w*|FileHandler)\({_LASTING_NAME}[,)]|{_LASTING_NAME}\.(?:open|write_)")
_OUTPUT_WORD = r"(out(put)?|log(ging)?|cache|te?mp|save|video|result|record(ing)?)s?(dir|file|path)?"
_OUTPUT_SETTING = re.compile(rf"(^|_){_OUTPUT_WORD}(_|$)|^hub_|HOME$", re.IGNORECASE)
_MOST_DATA_FILES, _MOST_DATA_BYTES = 10_000, 10**9  # The limits for a folder that a setting names.
_IMPORT = re.compile(r"""^\s*(?:from|import)\s+([A-Za-z_]\w*)|["']([A-Za-z_]\w*)[\w.]*:\w+["']""", re.MULTILINE)
# These packages are not hashed, because a run stores their versions.
_VERSIONED = {"lerobot", "lerobot_sim_ros", "numpy", "gymnasium", "mujoco", "torch"}


@dataclass(frozen=True)
class Source:
    """Holds the files that make up some code, and their combined hash. The hash is empty if there are no files."""

    digest: str = ""
    files: Mapping[Path, bytes] = field(default_factory=dict)  # The hash of each file.

    @property
    def newest(self) -> str:
        """Return the name of the most recently modified file, or "" if there are no files."""
        return max(self.files, key=lambda path: path.stat().st_mtime_ns).name if self.files else ""

    def changed_data(self) -> Path | None:
        """Return a data file that has been changed or deleted since it was hashed, or None.

        Code files are not checked, because they are read only once, when they are imported.
        """
        data = (path for path in self.files if path.suffix not in (".py", ".so"))
        return next((path for path in data if not path.is_file() or _content_digest(path) != self.files[path]), None)


def files_digest(files: Iterable[Path], folder: Path) -> str:
    """Return the SHA-256 of the files' contents and names. It does not change when `folder` is moved."""
    names = {path: path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name for path in files}
    total = hashlib.sha256()
    for name, digest in sorted((name, _content_digest(path)) for path, name in names.items()):
        total.update(os.fsencode(name) + digest)
    return total.hexdigest()


def _content_digest(path: Path) -> bytes:
    status = path.stat()
    return _digest_of_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@cache
def _digest_of_version(path: Path, *version: int) -> bytes:
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


def own_files(folder: Path, patterns: Collection[str], first: Collection[Path] = ()) -> set[Path]:
    """Return the files under `folder` that match a pattern, the files in `first`, and all files that these refer to.

    References are followed recursively. A file refers to another if it mentions that file's name or imports it.
    """
    unnamed = set(_candidates(folder))
    found: set[Path] = set()
    new = {*first, *(path for path in unnamed if any(path.match(glob, case_sensitive=False) for glob in patterns))}
    while new:
        found |= new
        unnamed -= new
        texts = {path: _text_of(path) for path in new}
        reading = {path: _without_writing(text) if path.suffix == ".py" else text for path, text in texts.items()}
        quoted = {(path, words) for path, text in reading.items() for words in _QUOTED.findall(text)}
        names = {name for _, words in quoted for name in (*words.split("/"), *re.findall(r"[\w.+-]+", words))}
        modules = {word for path, text in texts.items() if path.suffix == ".py" for word in re.findall(r"\w+", text)}
        new = {path for path in unnamed if _is_named(path.relative_to(folder), names, modules)}
        outside = (path.parent / words for path, words in quoted if words.startswith(("/", "../")))
        new |= _named_files(map(os.path.normpath, outside)) - found
    return found


def _without_writing(code: str) -> str:
    """Remove the lines of Python code that write a file or define its path, so that output files are not hashed."""
    lines = code.splitlines()
    writing = set(filter(_WRITES.search, lines))
    names = {before or after for line in writing for before, after in _WRITTEN.findall(line)}
    return "\n".join(line for line in lines if line not in writing and line.partition("=")[0].strip() not in names)


def files_in_settings(settings: Iterable[tuple[str, object]]) -> set[Path]:
    """Return the input files that these (name, value) settings point to, including the files in any input folder."""
    inputs = [value for name, value in settings if isinstance(value, str) and not _OUTPUT_SETTING.search(name)]
    general = [path.resolve() for path in (Path.cwd(), Path.home(), Path(tempfile.gettempdir()))]
    files = _named_files(inputs)
    for folder in (Path(text).resolve() for text in inputs if text and os.path.isdir(text)):
        if not any(path.is_relative_to(folder) for path in general):
            inside = list(islice(_candidates(folder), _MOST_DATA_FILES + 1))
            if len(inside) <= _MOST_DATA_FILES and sum(path.stat().st_size for path in inside) <= _MOST_DATA_BYTES:
                files.update(inside)
    return files


def _named_files(texts: Iterable[object]) -> set[Path]:
    """Return the values that are paths of existing files, except by-products such as logs and caches."""
    paths = (Path(text) for text in texts if isinstance(text, str) and os.path.isfile(text))
    return {path.absolute() for path in paths if path.suffix and not _BY_PRODUCT.fullmatch(path.name)}


def _is_named(relative: Path, names: Collection[str], modules: Collection[str]) -> bool:
    """Return whether other files seem to refer to this file, given the `names` and `modules` that they mention.

    Code may build a path from parts, as in f"{task}.json" or "meshes/" + name. So a data file counts if its name, its
    suffix or one of its folders is mentioned.
    """
    if relative.suffix in (".py", ".so"):
        module = relative.parent.name if relative.stem == "__init__" else relative.name.partition(".")[0]
        return module in modules and all(part in modules for part in relative.parts[:-1])
    return any(part in names for part in (*relative.parts, relative.suffix or relative.name))


def _candidates(folder: Path) -> Iterator[Path]:
    visited = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        inner = {Path(parent, name).resolve(): name for name in sorted(folders) if not _is_output(Path(parent, name))}
        folders[:] = [name for path, name in inner.items() if path not in visited]
        visited |= inner.keys()
        for path in (Path(parent, name) for name in names if name not in RESULT_FILES):
            if path.is_file() and (path.suffix == ".py" or not _BY_PRODUCT.fullmatch(path.name)):
                yield path


def _is_output(folder: Path) -> bool:
    if (folder / "__init__.py").exists():
        return False
    has_output_name = _BY_PRODUCT.fullmatch(folder.name) or _OUTPUT_FOLDER.fullmatch(folder.name)
    return bool(has_output_name) or any((folder / mark).exists() for mark in _OUTPUT_MARKS)


def _text_of(path: Path) -> str:
    """Return the text of a source or config file, or "" if the file is not to be searched for file names.

    A checkpoint's `train_config.json` is not searched, because it names the inputs and outputs of the training run.
    """
    is_text = path.suffix.lower() in _TEXT_SUFFIXES and path.name != "train_config.json"
    return path.read_bytes().decode(errors="replace") if is_text and path.stat().st_size <= _MOST_TEXT_BYTES else ""


def source_of(packages: Iterable[str], scripts: Iterable[Path] = (), data: Iterable[Path] = ()) -> Source:
    """Find and hash the given Python code, together with the files that the code depends on.

    Those are its model files, the packages that it imports, and the files named by environment variables that it reads.
    An imported package is hashed by its source, or by its version if it is installed in site-packages.

    Args:
        packages: Top-level packages or modules, all of whose code is included.
        scripts: Python files that are run by their path. Code next to them is included if they import it.
        data: Further files that the code reads.
    """
    parts: dict[str, str] = {}
    imported: set[str] = set()
    counted: set[Path] = set()
    variables: set[str] = set()

    def add(name: str, folder: Path, files: Collection[Path]) -> None:
        parts[name] = files_digest(files, folder)
        counted.update(files)
        for code in (_text_of(path) for path in files if path.suffix == ".py"):
            imported.update(filter(None, (word for match in _IMPORT.findall(code) for word in match)))
            variables.update(re.findall(r"""(?:environ\[|environ\.get\(|getenv\()["'](\w+)""", code))

    for path in scripts:
        add(path.name, path.parent, own_files(path.parent, MODEL_FILES, [path]))
    fully_hashed, installed = set(packages) - _VERSIONED, set[str]()
    seen = {*_VERSIONED, *sys.stdlib_module_names}
    while names := (fully_hashed | imported) - seen:
        seen |= names
        for name, location in ((name, location) for name in sorted(names) if (location := _location_of(name))):
            if name not in fully_hashed and {"site-packages", "dist-packages"} & set(location.parts):
                installed.add(name)
            elif location.is_dir():
                add(name, location, own_files(location, ("*.py", "*.so", *MODEL_FILES)))
            else:
                add(name, location.parent, own_files(location.parent, (), [location]))
    if data := {*data, *files_in_settings((name, os.environ.get(name)) for name in variables)}:
        folders = {path.parent for path in data if _text_of(path)}
        named = [own_files(folder, (), [path for path in data if path.parent == folder]) for folder in folders]
        # These files are hashed under their base names, so that their location does not matter.
        add("", Path(os.devnull), data.union(*named))
    if installed:  # Looking up the distributions takes almost a second.
        owners = packages_distributions()
        parts |= {owner: version(owner) for name in installed for owner in owners.get(name, ())}
    digest = hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()[:16] if parts else ""
    return Source(digest, {path: _content_digest(path) for path in counted})


def _location_of(name: str) -> Path | None:
    """Return the folder of a package or the file of a module, without importing it."""
    with suppress(ValueError):  # The module is already imported, and was created at run time without a spec.
        if spec := find_spec(name):
            location = next(iter(spec.submodule_search_locations or ()), spec.origin)
            return Path(location) if location and os.path.exists(location) else None
    return None
