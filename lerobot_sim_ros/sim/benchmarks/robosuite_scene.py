"""Speeds up robosuite's hard reset, which would recompile the scene and upload its meshes and textures every time."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING
from unittest.mock import patch

import numpy as np

if TYPE_CHECKING:  # These need the 'libero' extra.
    from mujoco import MjModel
    from robosuite.utils.binding_utils import MjRenderContextOffscreen, MjSim

ASSETS = ("tex_", "mesh_", "bvh_")  # These arrays hold nearly all of a model's bytes, and are never modified.


class KeptScene:
    """Patches robosuite to reuse the compiled model and the OpenGL context when it resets to the same XML.

    Each reset gets the model in its freshly compiled state. The patch lasts until `close`.
    """

    def __init__(self) -> None:
        from robosuite.environments import base

        self._xml = ""
        self._model: MjModel | None = None
        self._compiled: dict[str, np.ndarray] = {}
        self._context: MjRenderContextOffscreen | None = None
        self._sim_class, self._context_class = base.MjSim, base.MjRenderContextOffscreen
        self._patches = ExitStack()
        self._patches.enter_context(patch.object(base.MjSim, "from_xml_string", self._sim))
        self._patches.enter_context(patch.object(base, "MjRenderContextOffscreen", self._context_for))

    def close(self) -> None:
        """Remove the patches from robosuite, and free the cached model and OpenGL context."""
        self._patches.close()
        self._model = self._context = None

    def _sim(self, xml: str) -> MjSim:
        import mujoco

        if xml != self._xml:
            # Free the old context first, because it deletes its buffers in whichever context is current.
            self._model = self._context = None
            self._model, self._xml = mujoco.MjModel.from_xml_string(xml), xml
            values = {name: getattr(self._model, name) for name in dir(self._model) if not name.startswith(ASSETS)}
            arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
            self._compiled = {name: array.copy() for name, array in arrays.items() if array.flags.writeable}
        # Restore the arrays, because a reset moves furniture by changing the model itself.
        for name, array in self._compiled.items():
            getattr(self._model, name)[...] = array
        return self._sim_class(self._model)

    def _context_for(self, sim: MjSim, device_id: int) -> MjRenderContextOffscreen:
        if self._context is None:
            self._context = self._context_class(sim, device_id=device_id)
            return self._context
        context = self._context
        context.gl_ctx.make_current()
        sim.forward()
        sim.add_render_context(context)
        context.sim, context.model, context.data = sim, sim.model, sim.data
        return context
