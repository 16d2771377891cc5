"""Converts a MuJoCo world to rigid bodies with visible shapes, for a viewer such as RViz.

Lengths are in metres, and quaternions are in the order x, y, z, w.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .calibration import Pinhole

if TYPE_CHECKING:  # Not every benchmark has MuJoCo.
    from mujoco import MjData, MjModel

DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)  # A geom with this colour shows the colour of its material instead.
type Array = NDArray[np.float64]

MOST_TRIANGLES = 60_000  # The limit for a whole scene. Each triangle takes 72 bytes in a marker.
FEWEST_TRIANGLES = 300  # A mesh is not simplified below about this number.
FLOOR_M = 3.0  # Half the side length with which an infinite plane is shown.
MOUNT_TOLERANCE = 0.02  # In metres and radians.
XYZW = [1, 2, 3, 0]


@dataclass(frozen=True)
class Shape:
    """Describes a box, sphere, cylinder or mesh in its body's frame. `size` is the full extent along each axis."""

    kind: str
    body: str
    position: Array
    quaternion: Array
    size: Array
    rgba: Array
    triangles: Array = field(default_factory=lambda: np.zeros((0, 3, 3)))


@dataclass(frozen=True)
class Mount:
    """Says where a camera's optical frame is attached: to a moving MuJoCo camera, or to the world if `camera` is None.

    `rotation` is relative to that camera or to the world. `position` is used only for a frame that is fixed in the
    world.
    """

    camera: int | None
    position: Array
    rotation: Array


class Scene:
    """Reads the bodies, shapes and cameras of a MuJoCo world without changing it. Only geoms in `groups` are shown."""

    def __init__(self, model: MjModel, data: MjData, groups: Collection[int]) -> None:
        self.model, self._data, self._groups = model, data, groups
        names = [re.sub(r"[^\w/]", "_", model.body(index).name).strip("/") for index in range(model.nbody)]
        self.bodies = [name if name and names.index(name) == i else f"body_{i}" for i, name in enumerate(names)]
        self.bodies[0] = "world"

    def poses(self) -> tuple[Array, Array]:
        """Return the position and the quaternion of each body in the world frame, in the order of `bodies`."""
        return self._data.xpos, self._data.xquat[:, XYZW]

    def looks(self) -> bytes:
        """Return bytes that change whenever the visible shapes do, as when a reset moves a goal or the task changes."""
        model = self.model
        parts = model.geom_pos, model.geom_quat, model.geom_size, model.geom_rgba, model.site_pos, model.site_rgba
        return b"".join(part.tobytes() for part in parts) + model.names

    def mount(self, pinhole: Pinhole) -> Mount:
        """Find where a camera is attached, given its calibration from an image of the current step."""
        for camera, (position, axes) in enumerate(zip(self._data.cam_xpos, self._data.cam_xmat, strict=True)):
            rotation = axes.reshape(3, 3)
            gap = np.concatenate([position - pinhole.position, rotation[:, 2] + pinhole.rotation[:, 2]])
            # MuJoCo's cameras look along -z. A fixed camera keeps its calibrated pose, as a condition may move it.
            if np.linalg.norm(gap) < MOUNT_TOLERANCE and not is_fixed(self.model, camera):
                return Mount(camera, position, (rotation.T @ pinhole.rotation).round())
        return Mount(None, pinhole.position, pinhole.rotation)

    def optical_pose(self, mount: Mount) -> tuple[Array, Array]:
        """Return the current position and quaternion of a camera's optical frame in the world, without rendering."""
        from scipy.spatial.transform import Rotation

        position, rotation = mount.position, mount.rotation
        if mount.camera is not None:
            position = self._data.cam_xpos[mount.camera]
            rotation = self._data.cam_xmat[mount.camera].reshape(3, 3) @ rotation
        return position, Rotation.from_matrix(rotation).as_quat()

    def shapes(self) -> list[Shape]:
        """Return the visible shapes. Each texture becomes its mean colour, and large meshes are simplified."""
        import mujoco

        geoms = [geom for geom in map(self.model.geom, range(self.model.ngeom)) if geom.group[0] in self._groups]
        sites = [site for site in map(self.model.site, range(self.model.nsite)) if site.group[0] < 3]
        visible = [part for part in geoms + sites if self._rgba(part)[3] > 0]
        meshes = [int(part.dataid[0]) for part in visible if part.type[0] == mujoco.mjtGeom.mjGEOM_MESH]
        most = _triangles_per_mesh(self.model.mesh_facenum[meshes])
        triangles = {mesh: self._triangles(mesh, most) for mesh in set(meshes)}
        return [shape for part in visible for shape in self._shapes_of(part, triangles)]

    def _shapes_of(self, part: Any, triangles: dict[int, Array]) -> Iterator[Shape]:
        import mujoco
        from scipy.spatial.transform import Rotation

        kind = mujoco.mjtGeom(part.type[0]).name.removeprefix("mjGEOM_").lower()
        body, position, quat, rgba = self.bodies[part.bodyid[0]], part.pos.copy(), part.quat[XYZW], self._rgba(part)
        x, y, z = 2 * part.size
        if kind == "mesh":
            yield Shape("mesh", body, position, quat, np.ones(3), rgba, triangles[part.dataid[0]])
        elif kind == "plane":
            yield Shape("box", body, position, quat, np.array([x or 2 * FLOOR_M, y or 2 * FLOOR_M, 0.001]), rgba)
        elif kind in ("box", "ellipsoid"):
            yield Shape("box" if kind == "box" else "sphere", body, position, quat, np.array([x, y, z]), rgba)
        elif kind == "sphere":
            yield Shape("sphere", body, position, quat, np.full(3, x), rgba)
        elif kind in ("cylinder", "capsule"):
            yield Shape("cylinder", body, position, quat, np.array([x, x, y]), rgba)
        if kind == "capsule":
            axis = Rotation.from_quat(quat).apply([0, 0, y / 2])
            yield from (Shape("sphere", body, position + end, quat, np.full(3, x), rgba) for end in (axis, -axis))

    def _rgba(self, part: Any) -> Array:
        model, material = self.model, part.matid[0]
        rgba = shown_rgba(model, part)
        if material >= 0 and (texture := model.mat_texid[material].max()) >= 0:
            channels, start = model.tex_nchannel[texture], model.tex_adr[texture]
            pixels = model.tex_data[start : start + model.tex_width[texture] * model.tex_height[texture] * channels]
            rgba[:3] *= pixels.reshape(-1, channels)[::97, :3].mean(axis=0) / 255
        return rgba

    def _triangles(self, mesh: int, most: int) -> Array:
        model = self.model
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(np.float64)
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        triangles, cells = vertices[faces], 128.0
        while len(triangles) > most:
            triangles, cells = _clustered(vertices, faces, cells), cells / 1.2
        return triangles


def _triangles_per_mesh(sizes: NDArray[np.int32]) -> int:
    """Return the most triangles that one mesh may keep, so that all meshes together have about `MOST_TRIANGLES`."""
    most = MOST_TRIANGLES
    while most > FEWEST_TRIANGLES and np.minimum(sizes, most).sum() > MOST_TRIANGLES:
        most = int(most * 0.9)
    return most


def _clustered(vertices: Array, faces: NDArray[np.int32], cells: float) -> Array:
    """Simplify a mesh by merging the vertices in each cell of a grid, which has `cells` cells along each axis."""
    grid = ((vertices - vertices.min(axis=0)) / (np.ptp(vertices, axis=0) + 1e-9) * cells).astype(np.int64)
    _, cell, counts = np.unique(grid @ [1, 2**10, 2**20], return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(cell, axis) for axis in vertices.T]) / counts[:, None]
    corners = cell[faces]
    kept = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
    _, first = np.unique(np.sort(kept, axis=1) @ [1, 2**21, 2**42], return_index=True)
    return centres[kept[first]]


def is_fixed(model: MjModel, camera: int) -> bool:
    """Return whether the camera with this id is fixed in the world. MuJoCo's free camera, with id -1, is not."""
    if camera < 0:
        return False
    bodies = [body for body in (model.cam_bodyid[camera], model.cam_targetbodyid[camera]) if body >= 0]
    return not model.body_weldid[bodies].any() and bool((model.body_mocapid[model.body_rootid[bodies]] < 0).all())


def shown_rgba(model: MjModel, part: Any) -> NDArray[np.float64]:
    """Return the RGBA colour of a MuJoCo geom or site: its own, or else its material's. Textures are not included."""
    material = part.matid[0]
    is_own = material < 0 or not np.array_equal(part.rgba, DEFAULT_RGBA)
    return np.array(part.rgba if is_own else model.mat_rgba[material], np.float64)
