"""Chooses the GPU on which MuJoCo renders, and finds out which OpenGL renderer is really in use."""

import ctypes
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from ctypes.util import find_library
from pathlib import Path

from ...core.episode.description import Renderer
from ...core.errors import UsageError

DEVICE_VARIABLE = "MUJOCO_EGL_DEVICE_ID"
SOFTWARE = re.compile("llvmpipe|softpipe|swrast|swiftshader", re.IGNORECASE)
DEVICES = Path("/dev")
_MOST_DEVICES = 64
_GL_RENDERER = 0x1F01
_EGL_CUDA_DEVICE_NV = 0x323A


def choose_device(number: int) -> None:
    """Choose MuJoCo's GPU for sim process `number`, so that the processes are spread over the GPUs that CUDA may use.

    Call this before importing MuJoCo. EGL lists every GPU of the machine in its own order, and MuJoCo would otherwise
    take the first.
    """
    backend = os.environ.setdefault("MUJOCO_GL", "egl")  # MuJoCo's own default needs a display.
    if DEVICE_VARIABLE in os.environ or backend != "egl" or not any(DEVICES.glob("nvidia[0-9]*")):
        return
    if (index := egl_index(cuda_ordinals(), number)) is not None:
        os.environ[DEVICE_VARIABLE] = str(index)


def egl_index(ordinals: Sequence[int | None], number: int) -> int | None:
    """Return the index of the EGL device for sim process `number`, assigning the visible GPUs in turn.

    `ordinals` holds the CUDA device number of each EGL device. The result is None if CUDA may use none of them.
    """
    visible = sorted((ordinal, index) for index, ordinal in enumerate(ordinals) if ordinal is not None)
    return visible[number % len(visible)][1] if visible else None


def cuda_ordinals() -> list[int | None]:
    """Return the CUDA device number of each EGL device, or None for one that CUDA_VISIBLE_DEVICES or Slurm hides."""
    try:
        egl = ctypes.CDLL("libEGL.so.1")
    except OSError:  # If a simulator needs EGL, `require_gl` says what to install.
        return []
    egl.eglGetProcAddress.restype = pointer = ctypes.c_void_p
    names = b"eglQueryDevicesEXT", b"eglQueryDeviceAttribEXT"
    if not all(addresses := [egl.eglGetProcAddress(name) for name in names]):
        return []
    list_devices = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_int, pointer, pointer)(addresses[0])
    read_attribute = ctypes.CFUNCTYPE(ctypes.c_uint, pointer, ctypes.c_int, pointer)(addresses[1])
    devices, count, value = (pointer * _MOST_DEVICES)(), ctypes.c_int(), ctypes.c_ssize_t()
    list_devices(_MOST_DEVICES, devices, ctypes.byref(count))
    ordinals = [
        value.value if read_attribute(device, _EGL_CUDA_DEVICE_NV, ctypes.byref(value)) else None
        for device in devices[: count.value]
    ]
    egl.eglGetError()  # Clear EGL's error, or MuJoCo would report it as its own.
    return ordinals


def require_gl() -> str:
    """Open a test OpenGL context and return its renderer's name, or raise a UsageError that says what to install."""
    # Silence the second error that a failed context raises when it is deleted.
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    try:
        import mujoco

        context = mujoco.GLContext(16, 16)
        context.make_current()
        name, reason = _current_renderer(), ""
        context.free()
    except Exception as error:
        reason = str(error) or repr(error)
    sys.unraisablehook = hook
    if reason:
        raise UsageError(
            f"MuJoCo cannot open an OpenGL context with MUJOCO_GL={os.environ.get('MUJOCO_GL')} ({reason}). "
            "On Debian or Ubuntu: apt-get install libegl1 libgl1 libgl1-mesa-dri libegl-mesa0, and set MUJOCO_GL=egl."
        )
    return name


def opengl_renderer() -> Renderer:
    """Return the OpenGL renderer that MuJoCo uses in this process, without changing an env's current context."""
    try:
        name = _current_renderer() or require_gl()
    except UsageError:  # There is no OpenGL here, so the env does not render with it.
        return Renderer()
    has_gpu = any(DEVICES.glob("nvidia[0-9]*")) or any(DEVICES.glob("dri/renderD*"))
    return Renderer(name, beside_idle_gpu=has_gpu and bool(SOFTWARE.search(name)))


def _current_renderer() -> str:
    with suppress(OSError):
        library = ctypes.CDLL(find_library("OSMesa") if os.environ.get("MUJOCO_GL") == "osmesa" else "libGL.so.1")
        library.glGetString.restype = ctypes.c_char_p
        return str((library.glGetString(_GL_RENDERER) or b"").decode())
    return ""
