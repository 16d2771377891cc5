"""A hard reset of robosuite compiles its scene and uploads its meshes and textures anew. This keeps both."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING
from unittest.mock import patch

import numpy as np

if TYPE_CHECKING:  # the 'libero' extra
    from mujoco import MjModel
    from robosuite.utils.binding_utils import MjRenderContextOffscreen, MjSim

ASSETS = ("tex_", "mesh_", "bvh_")  # nearly all of a model's bytes, and nothing writes to them


class KeptScene:
    """Until `close`, a reset to the same XML gets the model back as it was compiled, and the same GL context."""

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
        """Free the scene, and leave robosuite as it was."""
        self._patches.close()
        self._model = self._context = None

    def _sim(self, xml: str) -> MjSim:
        import mujoco

        if xml != self._xml:
            self._model = self._context = None  # first, since a context frees its buffers in whichever is current
            self._model, self._xml = mujoco.MjModel.from_xml_string(xml), xml
            values = {name: getattr(self._model, name) for name in dir(self._model) if not name.startswith(ASSETS)}
            arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
            self._compiled = {name: array.copy() for name, array in arrays.items() if array.flags.writeable}
        for name, array in self._compiled.items():  # a reset moves furniture in the model itself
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
