"""Builds the ROS interfaces with CMake and packs them with the Python sources."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext

NAME = "lerobot_sim_ros"
SOURCE = Path(__file__).parent.resolve()
MISSING_FROM_WHEELS = ("control_msgs", "tf2_msgs")
SITE_PACKAGES = "lib/python3.12/site-packages"


def build_package(source: Path, prefix: Path, python_folder: str, options: dict[str, str]) -> None:
    import rosidl_adapter

    ros = str(Path(rosidl_adapter.__file__).parents[4])  # PREFIX/lib/pythonX.Y/site-packages/…
    env = {**os.environ, "AMENT_PREFIX_PATH": ros, "CMAKE_PREFIX_PATH": ros}
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_INSTALL_LIBDIR": "lib",
        "Python3_EXECUTABLE": sys.executable,
        "PYTHON_INSTALL_DIR": python_folder,
        "BUILD_TESTING": "OFF",
        **options,
    }
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as build:
        subprocess.run(["cmake", "-GNinja", "-S", source, "-B", build, *defines], env=env, check=True)
        subprocess.run(["cmake", "--build", build, "--target", "install"], env=env, check=True)


class BuildInterfaces(build_ext):
    """Our generated Python goes into the package. All else goes under the install prefix."""

    def run(self) -> None:
        prefix = Path(self.build_temp).resolve() / "prefix"
        shutil.rmtree(prefix, ignore_errors=True)
        build_package(SOURCE, prefix, "python", {"FROM_SETUP_PY": "ON"})
        if find_spec("ros_wheels_bootstrapper"):  # any other ROS has these packages itself
            for name in MISSING_FROM_WHEELS:
                build_package(SOURCE / "interfaces" / name, prefix, SITE_PACKAGES, {})

        package = (SOURCE if self.editable_mode else Path(self.build_lib)) / NAME
        generated = prefix / "python" / NAME
        (generated / "__init__.py").unlink()
        shutil.copytree(generated, package, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__", "*.c"))
        shutil.rmtree(prefix / "python")
        self.distribution.data_files[:] = [
            (str(path.parent.relative_to(prefix)), [str(path)]) for path in prefix.rglob("*") if path.is_file()
        ]

    def get_outputs(self) -> list[str]:
        return []

    def get_output_mapping(self) -> dict[str, str]:
        return {}


class WithData(Distribution):
    has_data = Distribution.has_data_files  # the name under which an editable install asks


setup(
    distclass=WithData,
    ext_modules=[Extension(f"{NAME}.interfaces", sources=[])],
    data_files=[(f"share/{NAME}", ["package.xml"])],  # BuildInterfaces replaces this list
    cmdclass={"build_ext": BuildInterfaces},
)
