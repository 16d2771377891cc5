"""Builds the ROS interfaces with CMake and packs them with the Python sources."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext

NAME = "lerobot_sim_ros"
SOURCE = Path(__file__).parent.resolve()


class BuildInterfaces(build_ext):
    """Generated Python goes into the package; `lib/` and `share/` go under the install prefix."""

    def run(self) -> None:
        import rosidl_adapter

        ros = str(Path(rosidl_adapter.__file__).parents[4])  # PREFIX/lib/pythonX.Y/site-packages/…
        env = {**os.environ, "AMENT_PREFIX_PATH": ros, "CMAKE_PREFIX_PATH": ros}
        prefix = Path(self.build_temp).resolve() / "prefix"
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory() as build:
            options = {
                "CMAKE_BUILD_TYPE": "Release",
                "CMAKE_INSTALL_PREFIX": prefix,
                "CMAKE_INSTALL_LIBDIR": "lib",
                "Python3_EXECUTABLE": sys.executable,
                "PYTHON_INSTALL_DIR": "python",
                "BUILD_TESTING": "OFF",
                "FROM_SETUP_PY": "ON",
            }
            defines = [f"-D{name}={value}" for name, value in options.items()]
            subprocess.run(["cmake", "-GNinja", "-S", SOURCE, "-B", build, *defines], env=env, check=True)
            subprocess.run(["cmake", "--build", build, "--target", "install"], env=env, check=True)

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
