"""Draws what MuJoCo 3.3.0's `mjr_render` draws, from only the triangles that can show.

MuJoCo still loads the textures and sets the camera and the lights. The passes, their order and
each geom's OpenGL state are the same as in its `render_gl3.c`, which is what keeps every pixel.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from ctypes import c_float, c_void_p
from functools import cache
from itertools import compress, pairwise
from typing import Any

import mujoco
import numpy as np
from OpenGL import GL, platform

from .controller import Array
from .visibility import Meshes, Window, screen_bounds, visible_corners

_gl = platform.PLATFORM.GL  # the bare library, for the calls that are made for each geom
_Type = mujoco.mjtGeom
_PLANE, _BOX, _MESH = int(_Type.mjGEOM_PLANE), int(_Type.mjGEOM_BOX), int(_Type.mjGEOM_MESH)
_CYLINDER = int(_Type.mjGEOM_CYLINDER)
# Among MuJoCo's built-in display lists.
_SHAPES = {int(_Type.mjGEOM_SPHERE): 0, int(_Type.mjGEOM_ELLIPSOID): 0, _CYLINDER: 3, _BOX: 6}
_GENERATED = (GL.GL_TEXTURE_GEN_S, GL.GL_TEXTURE_GEN_T, GL.GL_TEXTURE_GEN_R)
_SKY_AXES = ((1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0))


class Geom:
    """An `mjvGeom`, read once."""

    def __init__(self, geom: Any, eye: Array) -> None:
        self.type, self.dataid, self.matid = int(geom.type), geom.dataid, geom.matid
        self.position, self.rotation, self.size = geom.pos.copy(), geom.mat, geom.size
        self.rgba, self.has_texcoords = geom.rgba.copy(), bool(geom.texcoord)
        self.material = geom.emission, geom.specular, geom.shininess
        self.reflectance, self.radius = geom.reflectance, geom.modelrbound
        is_plane = self.type == _PLANE
        if self.type not in (_MESH, _PLANE, *_SHAPES) or (is_plane and not self.size[:2].all()):
            raise NotImplementedError(f"a geom of type {self.type} and size {self.size}")
        if is_plane and self.faces_away(eye):
            raise NotImplementedError("a plane that is seen from behind")
        self.is_transparent = bool(self.rgba[3] < 0.995)

    def faces_away(self, eye: Array) -> bool:
        return bool((eye - self.position) @ self.rotation[:, 2] < 0)


class CullingRenderer:
    """Raises NotImplementedError for what LIBERO's scenes do not have, such as shadows."""

    def __init__(self, model: Any, context: Any) -> None:
        self._model, self._context = model, context
        self._meshes = Meshes(*(getattr(model, f"mesh_{name}") for name in Meshes._fields))
        self._mesh_sizes = np.maximum.reduceat(abs(model.mesh_vert), model.mesh_vertadr)
        self._styles: dict[Any, int] = {}
        self._textures = [int(name) for name in context.texture[: model.ntex]]
        self._skies = np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX)
        self._plain_style = GL.glGenLists(1)
        GL.glNewList(self._plain_style, GL.GL_COMPILE)
        for capability in (GL.GL_TEXTURE_2D, GL.GL_TEXTURE_CUBE_MAP, *_GENERATED):
            GL.glDisable(capability)
        GL.glEndList()

    def render(self, scene: Any, px: int, draft: bool) -> Array:
        self._lights, camera = scene.lights[: scene.nlight], scene.camera[0]
        if any(light.castshadow for light in self._lights):
            raise NotImplementedError("a light casts shadows")
        self._eye = camera.pos * 0.5 + scene.camera[1].pos * 0.5
        # robosuite hides a site by giving it a negative alpha, which blends to nothing.
        geoms = [Geom(geom, self._eye) for geom in scene.geoms[: scene.ngeom] if geom.rgba[3] > 0]
        transparent = sorted((g for g in geoms if g.is_transparent), key=self._distance)
        shiny = (g for g in geoms if g.type in (_PLANE, _BOX) and g.reflectance > 0)
        mirror = next((g for g in shiny if not g.is_transparent), None)  # MuJoCo allows one
        opaque = [geom for geom in geoms if not geom.is_transparent and geom is not mirror]

        samples = np.array([0.5]) if draft else _sample_offsets()
        self._set_camera_and_lights(scene, px)
        buffer = _single_sample_buffer(px) if draft else self._context.offFBO
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, buffer)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT | GL.GL_STENCIL_BUFFER_BIT)
        window = Window(0, 0, px, px, px, camera.frustum_near, samples)
        with _enabled(*(GL.GL_LIGHT0 + number for number in range(len(self._lights)))):
            if mirror:
                self._draw_reflection(mirror, opaque, transparent, window)
            self._place_lights()
            with _blending(GL.GL_ONE, GL.GL_ONE):
                self._draw_geoms([mirror] if mirror else [], window)
            self._draw_geoms(opaque, window, hides=True)
            image = _read(buffer, px)
            if has_gaps := image[..., 3].min() < 250:  # some sample is still as it was cleared
                self._draw_sky(camera.frustum_far)
            self._draw_transparent(transparent, window)
        if has_gaps or transparent:
            image = _read(buffer, px)
        return np.ascontiguousarray(image[..., :3])

    def _set_camera_and_lights(self, scene: Any, px: int) -> None:
        """Sets the camera and the lights, by having MuJoCo draw an empty scene."""
        count, scene.ngeom = scene.ngeom, 0
        scene.flags[mujoco.mjtRndFlag.mjRND_SKYBOX] = False
        mujoco.mjr_render(mujoco.MjrRect(0, 0, 1, 1), scene, self._context)
        scene.flags[mujoco.mjtRndFlag.mjRND_SKYBOX] = True
        scene.ngeom = count
        GL.glViewport(0, 0, px, px)

    def _draw_reflection(
        self, mirror: Geom, opaque: list[Geom], transparent: list[Geom], window: Window
    ) -> None:
        """Draws the scene mirrored in the top of `mirror`, where a stencil marks that surface."""
        surface = copy(mirror)
        normal = mirror.rotation[:, 2]
        if mirror.type == _BOX:
            surface.type, surface.position = _PLANE, mirror.position + mirror.size[2] * normal
        left, bottom, right, top = self._bounds([surface], window)[2][0].tolist()
        if surface.faces_away(self._eye) or left == right or bottom == top:
            return
        window = window._replace(left=left, bottom=bottom, right=right, top=top)
        GL.glScissor(left, bottom, right - left, top - bottom)
        with _enabled(GL.GL_STENCIL_TEST, GL.GL_SCISSOR_TEST):
            GL.glDisable(GL.GL_DEPTH_TEST)
            GL.glColorMask(0, 0, 0, 0)
            GL.glStencilFunc(GL.GL_ALWAYS, 1, 0xFF)
            GL.glStencilOp(GL.GL_REPLACE, GL.GL_REPLACE, GL.GL_REPLACE)
            self._draw_geoms([surface], window)
            GL.glEnable(GL.GL_DEPTH_TEST)
            GL.glColorMask(1, 1, 1, 1)
            GL.glStencilFunc(GL.GL_EQUAL, 1, 0xFF)
            GL.glStencilOp(GL.GL_KEEP, GL.GL_KEEP, GL.GL_KEEP)
            GL.glClipPlane(GL.GL_CLIP_PLANE0, [*-normal, _dot(surface.position, normal)])
            outer, reflection = np.outer(normal, normal), np.eye(4, dtype=np.float32)
            reflection[:3, :3] -= 2 * outer
            reflection[3, :3] = [2 * _dot(row, surface.position) for row in outer]
            GL.glFrontFace(GL.GL_CW)
            GL.glPushMatrix()
            GL.glMultMatrixf(reflection)
            self._place_lights()
            with _enabled(GL.GL_CLIP_PLANE0):
                self._draw_geoms(opaque, window, mirror=mirror)
                self._draw_transparent(transparent, window, mirror)
            GL.glPopMatrix()
            GL.glFrontFace(GL.GL_CCW)

    def _draw_transparent(
        self, geoms: list[Geom], window: Window, mirror: Geom | None = None
    ) -> None:
        GL.glDepthMask(GL.GL_FALSE)
        with _blending(GL.GL_SRC_ALPHA, GL.GL_ONE_MINUS_SRC_ALPHA):
            self._draw_geoms(geoms + geoms[::-1], window, mirror=mirror)
        GL.glDepthMask(GL.GL_TRUE)

    def _draw_geoms(
        self, geoms: list[Geom], window: Window, hides: bool = False, mirror: Geom | None = None
    ) -> None:
        if not geoms:
            return
        rotations, projections, bounds = self._bounds(geoms, window)
        in_view = np.flatnonzero((bounds[:, :2] < bounds[:, 2:]).all(axis=1)).tolist()
        meshes = [index for index in in_view if geoms[index].type == _MESH]
        mesh_ids = np.array([geoms[index].dataid // 2 for index in meshes], np.int64)
        corners, starts, flips = visible_corners(
            self._meshes, mesh_ids, projections[meshes], window, hides, bool(mirror)
        )
        ranges = dict(zip(meshes, pairwise((3 * starts).tolist()), strict=True))
        # Where a sliver's fate depends on its neighbours, the mesh is sent as MuJoCo sends it.
        is_clipped = (bounds[meshes] == window[:4]).any(axis=1) | bool(mirror)
        whole = set(compress(meshes, flips & is_clipped))
        _gl.glInterleavedArrays(GL.GL_T2F_N3F_V3F, 0, c_void_p(corners.ctypes.data))
        address = rotations.ctypes.data
        for index in in_view:
            geom, (first, end) = geoms[index], ranges.get(index, (0, 1))
            if first == end:
                continue
            _gl.glCallList(self._style(geom, mirror.reflectance if mirror else 1))
            _gl.glPushMatrix()
            _gl.glTranslatef(*map(c_float, geom.position.tolist()))
            _gl.glMultMatrixf(c_void_p(address + 64 * index))
            if index in whole:
                _gl.glCallList(self._context.baseMesh + geom.dataid)
            elif geom.type == _MESH:
                _gl.glDrawArrays(GL.GL_TRIANGLES, first, end - first)
            else:
                self._draw_shape(geom)
            _gl.glPopMatrix()
        _gl.glCallList(self._plain_style)

    def _draw_shape(self, geom: Geom) -> None:
        x, y, z = map(c_float, geom.size.tolist())
        if geom.type == _PLANE and geom.dataid >= 0:
            _gl.glCallList(self._context.basePlane + geom.dataid + 1)
        elif geom.type == _PLANE:
            _gl.glScalef(x, y, c_float(1))
            _gl.glCallList(self._context.basePlane)
        else:
            _gl.glScalef(x, y, z)
            _gl.glCallList(self._context.baseBuiltin + _SHAPES[geom.type])

    def _draw_sky(self, far_m: float) -> None:
        for texture in self._skies[:1]:
            GL.glDisable(GL.GL_LIGHTING)
            GL.glCullFace(GL.GL_FRONT)
            GL.glPushMatrix()
            GL.glTranslatef(*self._eye)
            radius = float(np.float32(far_m) * np.float32(0.7))
            GL.glScalef(radius, radius, radius)
            _use_texture(GL.GL_TEXTURE_CUBE_MAP, self._textures[texture], _SKY_AXES)
            GL.glColor4f(1, 1, 1, 1)
            GL.glCallList(self._context.baseBuiltin + _SHAPES[_CYLINDER])
            GL.glCallList(self._plain_style)
            GL.glPopMatrix()
            GL.glCullFace(GL.GL_BACK)
            GL.glEnable(GL.GL_LIGHTING)

    def _place_lights(self) -> None:
        for number, light in enumerate(self._lights, GL.GL_LIGHT0):
            if light.directional:
                GL.glLightfv(number, GL.GL_POSITION, [*-light.dir, 0])
            else:
                GL.glLightfv(number, GL.GL_SPOT_DIRECTION, light.dir)
                GL.glLightfv(number, GL.GL_POSITION, [*light.pos, 1])

    def _bounds(self, geoms: list[Geom], window: Window) -> tuple[Array, Array, Array]:
        """Each geom's rotation as OpenGL takes it, its projection, and its bounds on the screen."""
        poses = np.tile(np.eye(4, dtype=np.float32), (len(geoms), 1, 1))
        poses[:, :3, :3] = [geom.rotation for geom in geoms]
        rotations = poses.transpose(0, 2, 1).copy()
        poses[:, :3, 3] = [geom.position for geom in geoms]
        matrices = (GL.GL_PROJECTION_MATRIX, GL.GL_MODELVIEW_MATRIX)
        projection, modelview = (GL.glGetDoublev(name).T for name in matrices)
        half = window.px / 2
        to_pixels = np.array([[half, 0, 0, half], [0, half, 0, half], [0, 0, 0, 1]])
        projections = to_pixels @ projection @ modelview @ poses
        sizes = np.array([self._half_size(geom) for geom in geoms])
        return rotations, projections, screen_bounds(projections, sizes, window)

    def _half_size(self, geom: Geom) -> Any:
        if geom.type == _MESH:
            return self._mesh_sizes[geom.dataid // 2]
        return geom.size * [1, 1, 0] if geom.type == _PLANE else geom.size

    def _distance(self, geom: Geom) -> float:
        """MuJoCo's order for transparent geoms."""
        radius = geom.radius or np.linalg.norm(
            geom.size[::2] if geom.type == _CYLINDER else geom.size
        )
        return float(np.linalg.norm(geom.position - self._eye) - radius)

    def _style(self, geom: Geom, dimming: float) -> int:
        """A display list that sets the geom's colour, material and texture."""
        key = (
            geom.type,
            geom.dataid,
            geom.matid,
            geom.material,
            dimming,
            geom.rgba.tobytes(),
            geom.size.tobytes(),
        )
        if key not in self._styles:
            self._styles[key] = GL.glGenLists(1)
            GL.glNewList(self._styles[key], GL.GL_COMPILE)
            GL.glCallList(self._plain_style)
            self._set_texture(geom)
            emission, specular, shininess = geom.material
            rgb = geom.rgba[:3] * np.float32(dimming)
            GL.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_EMISSION, [*rgb * np.float32(emission), 1])
            GL.glColor4fv([*rgb, geom.rgba[3]])
            GL.glMaterialf(GL.GL_FRONT_AND_BACK, GL.GL_SHININESS, shininess * 128)
            GL.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_SPECULAR, [specular] * 3 + [1])
            GL.glEndList()
        return self._styles[key]

    def _set_texture(self, geom: Geom) -> None:
        model = self._model
        role = mujoco.mjtTextureRole.mjTEXROLE_RGB
        if geom.matid < 0 or (texture := model.mat_texid[geom.matid, role]) < 0:
            return
        name, is_uniform = self._textures[texture], model.mat_texuniform[geom.matid]
        if geom.has_texcoords:
            _use_texture(GL.GL_TEXTURE_2D, name, ())
        elif model.tex_type[texture] == mujoco.mjtTexture.mjTEXTURE_2D:
            scale = model.mat_texrepeat[geom.matid]
            size = np.where(geom.size[:2] > 0, geom.size[:2], np.float32(1))
            scale = scale / size if geom.dataid >= 0 else scale
            s, t = scale * size if is_uniform else scale
            _use_texture(GL.GL_TEXTURE_2D, name, [(s / 2, 0, 0, -0.5), (0, -t / 2, 0, -0.5)])
        else:
            scale = geom.size if is_uniform else np.ones(3)
            _use_texture(GL.GL_TEXTURE_CUBE_MAP, name, np.eye(3, 4) * scale[:, None])


def _use_texture(kind: int, name: int, planes: Sequence[Any] | Array) -> None:
    """`planes` give the texture coordinates of a geom that has none of its own."""
    GL.glEnable(kind)
    GL.glBindTexture(kind, name)
    for axis, capability, plane in zip(
        (GL.GL_S, GL.GL_T, GL.GL_R), _GENERATED, planes, strict=False
    ):
        GL.glEnable(capability)
        GL.glTexGenfv(axis, GL.GL_OBJECT_PLANE, np.array(plane, np.float32))


@contextmanager
def _enabled(*capabilities: int) -> Iterator[None]:
    for capability in capabilities:
        GL.glEnable(capability)
    yield
    for capability in capabilities:
        GL.glDisable(capability)


@contextmanager
def _blending(source: int, destination: int) -> Iterator[None]:
    GL.glBlendFunc(source, destination)
    with _enabled(GL.GL_BLEND):
        yield


def _read(buffer: int, px: int) -> Array:
    """The buffer's colours and alphas, each the mean of its pixel's samples."""
    image, resolved = np.empty((px, px, 4), np.uint8), _single_sample_buffer(px)
    if buffer != resolved:
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, buffer)
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, resolved)
        GL.glBlitFramebuffer(0, 0, px, px, 0, 0, px, px, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, resolved)
    _gl.glReadPixels(0, 0, px, px, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, c_void_p(image.ctypes.data))
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, buffer)
    return image


def _dot(a: Array, b: Array) -> Any:
    """In single precision, and in MuJoCo's order."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@cache
def _sample_offsets() -> Array:
    """`Window.sample_x` for MuJoCo's multisampled buffer."""
    positions = np.zeros((GL.glGetIntegerv(GL.GL_SAMPLES), 2), np.float32)
    for number, position in enumerate(positions):
        GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, number, position)
    x, y = positions[positions[:, 1].argsort()].T
    if y.tolist() != [0.125, 0.375, 0.625, 0.875]:
        raise NotImplementedError(f"samples at {positions}")
    return np.array(x, float)


@cache
def _single_sample_buffer(px: int) -> int:
    buffer = GL.glGenFramebuffers(1)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, buffer)
    for attachment, layout in (
        (GL.GL_COLOR_ATTACHMENT0, GL.GL_RGBA8),
        (GL.GL_DEPTH_STENCIL_ATTACHMENT, GL.GL_DEPTH32F_STENCIL8),
    ):
        GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, storage := GL.glGenRenderbuffers(1))
        GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, layout, px, px)
        GL.glFramebufferRenderbuffer(GL.GL_FRAMEBUFFER, attachment, GL.GL_RENDERBUFFER, storage)
    return int(buffer)
