"""The scene's cameras. They have a model of their own, so drawing never disturbs the physics."""

import atexit
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from OpenGL import GL
from robosuite.utils.binding_utils import GLContext
from scipy.spatial.transform import Rotation

from .controller import Array
from .renderer import CullingRenderer

CAMERAS = ("agentview", "robot0_eye_in_hand")
_LIGHT_COLOURS = ("ambient", "diffuse", "specular")


class View(NamedTuple):
    """A change to what the cameras see. The default is the official view."""

    # `agentview` moves about the point on its axis that is nearest the scene's vertical axis.
    orbit_deg: float = 0.0  # about the vertical
    tilt_deg: float = 0.0  # upwards, so that it looks further down
    distance: float = 1.0  # a factor
    brightness: float = 1.0  # a factor on every light
    light_deg: float = 0.0  # turns the lamps about the vertical


class Cameras:
    def __init__(self, xml: str) -> None:
        self._model = model = mujoco.MjModel.from_xml_string(xml)
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, maxgeom=1000)
        self._options = mujoco.MjvOption()
        self._options.geomgroup[0] = 0  # the shapes that collide
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._sites = [model.site(site).name for site in range(model.nsite)]
        agentview = model.camera("agentview")
        self._agentview = agentview.pos.copy(), agentview.quat.copy()
        self._lamps = model.light_pos.copy(), model.light_dir.copy()
        self._colours = [getattr(model, f"light_{name}") for name in _LIGHT_COLOURS]
        self._colours += [getattr(model.vis.headlight, name) for name in _LIGHT_COLOURS]
        self._official_colours = [colour.copy() for colour in self._colours]
        self._view = View()
        _gl_context().make_current()
        model.vis.quality.shadowsize *= bool(model.light_castshadow.any())  # saves its buffer
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        self._renderer = CullingRenderer(model, self._context)
        # A GPU draws every triangle in less time than it takes to choose among them.
        self.culls = b"llvmpipe" in GL.glGetString(GL.GL_RENDERER)
        self._checked: set[str] = set()

    def pose(
        self, qpos: Array, bodies: Mapping[str, Array], sites: Mapping[str, Array], view: View
    ) -> None:
        """`bodies` has the fixtures' poses, and `sites` the sites' colours."""
        model, data = self._model, self._data
        data.qpos[:] = qpos
        for name, pose in bodies.items():
            model.body(name).pos, model.body(name).quat = pose[:3], pose[3:]
        model.site_rgba[:] = [sites[name] for name in self._sites]
        if view != self._view:
            self._set_view(view)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)

    def image(self, camera: str, px: int, draft: bool = False) -> Array:
        if draft or self.culls:
            self._prepare(camera, px)
            try:
                image = self._renderer.render(self._scene, px, draft)
            except NotImplementedError:
                self.culls = False
            else:
                if draft or camera in self._checked:
                    return image
                # Another version of Mesa could round in a way that the culling does not expect.
                self._checked.add(camera)
                plain = self.plain_image(camera, px)
                self.culls = np.array_equal(image, plain)
                return plain
        return self.plain_image(camera, px)

    def plain_image(self, camera: str, px: int) -> Array:
        """The image as MuJoCo draws it, from every triangle."""
        self._prepare(camera, px)
        viewport, image = mujoco.MjrRect(0, 0, px, px), np.empty((px, px, 3), np.uint8)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(image, None, viewport, self._context)
        return image

    def _prepare(self, camera: str, px: int) -> None:
        model, context = self._model, self._context
        _gl_context().make_current()
        if (context.offWidth, context.offHeight) != (px, px):
            mujoco.mjr_resizeOffscreen(px, px, context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        self._camera.fixedcamid = model.camera(camera).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, self._data, self._options, None, self._camera, everything, self._scene
        )

    def _set_view(self, view: View) -> None:
        model, (position, quaternion) = self._model, self._agentview
        if (view.orbit_deg, view.tilt_deg, view.distance) != (0, 0, 1):
            rotation = Rotation.from_quat(quaternion, scalar_first=True)
            right, _, back = rotation.as_matrix().T
            offset = back * (position[:2] @ back[:2]) / (back[:2] @ back[:2])
            turn = Rotation.from_euler("z", view.orbit_deg, degrees=True)
            turn *= Rotation.from_rotvec(-view.tilt_deg * right, degrees=True)
            position = position - offset + turn.apply(offset) * view.distance
            quaternion = (turn * rotation).as_quat(scalar_first=True)
        model.camera("agentview").pos, model.camera("agentview").quat = position, quaternion
        turn = Rotation.from_euler("z", view.light_deg, degrees=True)
        model.light_pos[:], model.light_dir[:] = map(turn.apply, self._lamps)
        for colour, official in zip(self._colours, self._official_colours, strict=True):
            colour[:] = official * view.brightness
        self._view = view


@lru_cache(maxsize=1)
def cameras_for(xml: str) -> Cameras:
    """Keeps the last scene's meshes and textures, which take seconds to load."""
    return Cameras(xml)


@lru_cache(maxsize=1)
def _gl_context() -> Any:
    context = GLContext(max_width=640, max_height=480, device_id=-1)
    atexit.register(context.free)  # before robosuite closes the display
    return context
