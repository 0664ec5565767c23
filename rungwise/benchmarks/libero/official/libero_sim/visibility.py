"""Finds the triangles that can show in an image, so that OpenGL is given no others.

A scene has about 300,000 triangles, and software OpenGL pays for each. Most face away, lie outside
the view, fall between the samples or are hidden. A triangle is dropped only if that holds with a
margin for all that OpenGL may round differently, so the image stays the same.

A `projection` (3 x 4) takes a geom's own coordinates to (x w, y w, w), where x and y are in pixels
and w is the distance along the camera's axis. Nearness is 1 / w, which is linear on the screen.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from .controller import Array

_SNAP_PX = 0.003  # OpenGL moves each corner to the nearest 1/256 of a pixel
_ROUNDING_M = 1e-6  # and transforms it in single precision


class Meshes(NamedTuple):
    """MuJoCo's arrays, without their prefix `mesh_`."""

    vert: Array
    vertadr: Array
    vertnum: Array
    normal: Array
    normaladr: Array
    texcoord: Array
    texcoordadr: Array
    face: Array
    facenormal: Array
    facetexcoord: Array
    faceadr: Array
    facenum: Array


class Window(NamedTuple):
    """The part of an image that is drawn, in whole pixels."""

    left: int
    bottom: int
    right: int
    top: int
    px: int  # of the whole image
    near_m: float  # nothing closer is drawn
    # A pixel's samples lie on equally spaced rows, one on each. This has their x within the pixel.
    sample_x: Array


def screen_bounds(projections: Array, half_sizes: Array, window: Window) -> Array:
    """Left, bottom, right and top of each geom's box in the window. Empty if it is outside."""
    signs = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]).T
    corners = projections[:, :, :3] @ (half_sizes[:, :, None] * signs) + projections[:, :, 3:]
    xy, w = corners[:, :2], corners[:, 2:]
    low, high = np.array(window[:2]), np.array(window[2:4])
    is_outside = (
        (xy < (low[:, None] - 1) * w).all(axis=2) | (xy > (high[:, None] + 1) * w).all(axis=2)
    ).any(axis=1) | (w < 0).all(axis=(1, 2))
    is_ahead = (w > window.near_m).all(axis=2)
    xy = xy / np.maximum(w, window.near_m)
    starts = np.where(is_ahead, np.floor(xy.min(axis=2)) - 1, low).clip(low, high)
    ends = np.where(is_ahead, np.ceil(xy.max(axis=2)) + 1, high).clip(low, high)
    return np.where(is_outside[:, None], 0, np.hstack([starts, ends]).astype(int))


def visible_corners(
    meshes: Meshes, mesh_ids: Array, projections: Array, window: Window, hides: bool, mirrored: bool
) -> tuple[Array, Array, Array]:
    """The triangles that can show, in their order; where each geom's begin among them; and which
    geoms have one that `_may_flip`.

    Each corner has its texture coordinates, normal and position, as MuJoCo uploads them. With
    `hides`, the geoms are opaque and drawn whole, so that one can hide another.
    """
    points = np.empty((meshes.vertnum[mesh_ids].sum(), 4), np.float32)
    faces = np.empty(meshes.facenum[mesh_ids].sum(), np.uint32)
    depths = np.zeros((window.px * len(window.sample_x), window.px), np.float32)
    starts = np.zeros(len(mesh_ids) + 1, np.int64)
    _select(meshes, mesh_ids, projections, window, hides, mirrored, points, depths, faces, starts)
    corners = np.zeros((starts[-1], 3, 8), np.float32)
    _gather(meshes, mesh_ids, faces, starts, corners)
    flips = np.zeros(len(mesh_ids), bool)
    if len(window.sample_x) > 1:  # a draft need not be exact
        _find_flips(meshes, mesh_ids, window, mirrored, points, faces, starts, flips)
    return corners, starts, flips


# Counting references to the arrays would take longer than the work, so these allocate nothing.
@njit(cache=True, error_model="numpy", _nrt=False)  # type: ignore[untyped-decorator]
def _select(
    meshes: Any,
    mesh_ids: Array,
    projections: Array,
    window: Window,
    hides: bool,
    mirrored: bool,
    points: Array,
    depths: Array,
    faces: Array,
    starts: Array,
) -> None:
    # The second pass knows every depth, and so drops the faces that a later one hides.
    for is_first in (True, False):
        count = base = begin = 0
        for geom in range(len(mesh_ids)):
            mesh, end = mesh_ids[geom], starts[geom + 1]
            vertices = points[base : base + meshes.vertnum[mesh]]
            base += len(vertices)
            if is_first:
                _project(
                    meshes.vert[meshes.vertadr[mesh] :], projections[geom], window.near_m, vertices
                )
                begin = end = count
                for row in range(meshes.facenum[mesh]):  # without a branch, as most fail
                    face = faces[np.uint32(end)] = np.uint32(meshes.faceadr[mesh] + row)
                    end += _faces_a_row(_triangle(vertices, meshes.face, face, mirrored), window)
            for index in range(begin, end):
                face = faces[count] = faces[index]
                triangle = _triangle(vertices, meshes.face, face, mirrored)
                count += _can_show(triangle, window, depths, hides and is_first)
            begin, starts[geom + 1] = end, count
        if not hides:
            break


_inlined = njit(error_model="numpy", _nrt=False, forceinline=True, fastmath={"nnan", "nsz"})


@_inlined  # type: ignore[untyped-decorator]
def _project(vertices: Array, p: Array, near_m: float, points: Array) -> None:
    """To x, y and nearness, which is -1 at the near plane and -2 before it."""
    for i in range(len(points)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        w = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
        nearness = 1 / max(w, near_m)
        points[i, 0] = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) * nearness
        points[i, 1] = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) * nearness
        points[i, 2] = nearness if w > 1.01 * near_m else -1.0 if w > 0.99 * near_m else -2.0


class _Triangle(NamedTuple):
    x: tuple[float, float, float]
    y: tuple[float, float, float]
    nearness: tuple[float, float, float]


@_inlined  # type: ignore[untyped-decorator]
def _triangle(points: Array, corners: Array, face: int, mirrored: bool) -> _Triangle:
    a = np.uint32(corners[face, 0])
    b, c = np.uint32(corners[face, 1 + mirrored]), np.uint32(corners[face, 2 - mirrored])
    return _Triangle(
        (np.float64(points[a, 0]), np.float64(points[b, 0]), np.float64(points[c, 0])),
        (np.float64(points[a, 1]), np.float64(points[b, 1]), np.float64(points[c, 1])),
        (np.float64(points[a, 2]), np.float64(points[b, 2]), np.float64(points[c, 2])),
    )


@_inlined  # type: ignore[untyped-decorator]
def _measure(
    triangle: _Triangle, window: Window
) -> tuple[float, float, float, float, float, float, float]:
    """Returns twice its signed area; the most that this, or a corner's weight, can be wrong by;
    its left, right, first and last row of samples in the window; and its greatest nearness."""
    (ax, bx, cx), (ay, by, cy), (az, bz, cz) = triangle
    left, right, bottom, top = min(ax, bx, cx), max(ax, bx, cx), min(ay, by, cy), max(ay, by, cy)
    span, rows, nearest = right - left + top - bottom, len(window.sample_x), max(az, bz, cz)
    error_px = _SNAP_PX + _ROUNDING_M * nearest * (window.px + span)
    return (
        (bx - ax) * (cy - ay) - (by - ay) * (cx - ax),
        2 * error_px * (span + 4 * error_px),
        max(left - error_px, float(window.left)),
        min(right + error_px, window.right - 0.01),
        np.ceil(max(bottom - error_px, float(window.bottom)) * rows - 0.5),
        np.floor(min(top + error_px, float(window.top)) * rows - 0.5),
        nearest,
    )


@_inlined  # type: ignore[untyped-decorator]
def _faces_a_row(triangle: _Triangle, window: Window) -> bool:
    """Whether it may face the camera and cross a row of samples, or be cut by the near plane."""
    area, margin, left, right, first_row, last_row, nearest = _measure(triangle, window)
    az, bz, cz = triangle.nearness
    is_cut = min(az, bz, cz) < 0
    return (nearest > -2) & (is_cut | (area >= -margin) & (first_row <= last_row) & (left <= right))  # type: ignore[no-any-return]


@_inlined  # type: ignore[untyped-decorator]
def _can_show(triangle: _Triangle, window: Window, depths: Array, hides: bool) -> bool:
    """Whether it may be the nearest at some sample. If it `hides`, notes its depths."""
    (ax, bx, cx), (ay, by, cy), (az, bz, cz) = triangle
    farthest = min(az, bz, cz)
    if farthest < 0:
        return True  # OpenGL cuts it
    area, margin, left, right, first_row, last_row, nearest = _measure(triangle, window)
    is_sliver = area < 4 * margin  # whose depths cannot be trusted
    scale = 1 / max(area, 4 * margin)
    slack = 4 * (nearest - farthest) * margin * scale + nearest * (1e-4 + _ROUNDING_M * nearest)
    # At (x, y), each corner's weight is slope * x + start. No slope is exactly 0.
    slopes = by - cy + 1e-20, cy - ay + 1e-20, ay - by + 1e-20
    runs = 1 / slopes[0], 1 / slopes[1], 1 / slopes[2]
    gradient = (slopes[0] * az + slopes[1] * bz + slopes[2] * cz) * scale
    rows, shows = len(window.sample_x), False
    for row in range(int(first_row), int(last_row) + 1):
        y, offset = (row + 0.5) * (1 / rows), window.sample_x[row & (rows - 1)]
        starts = (
            (cx - bx) * (y - by) - slopes[0] * bx,
            (ax - cx) * (y - cy) - slopes[1] * cx,
            (bx - ax) * (y - ay) - slopes[2] * ax,
        )
        first, end = _columns(starts, runs, -margin, left, right, offset)
        if first >= end:
            continue
        if is_sliver:
            return True
        line = depths[row]
        at_zero = (starts[0] * az + starts[1] * bz + starts[2] * cz) * scale + gradient * offset
        for column in range(first, first if shows else end):
            shows |= at_zero + gradient * column + slack >= line[column]
        if shows and not hides:
            return True
        if shows:
            first, end = _columns(starts, runs, margin, left, right, offset)
            for column in range(first, end):
                line[column] = max(line[column], np.float32(at_zero + gradient * column - slack))
    return shows


@_inlined  # type: ignore[untyped-decorator]
def _columns(starts: Any, runs: Any, least: float, left: float, right: float, offset: float) -> Any:
    """The first and past the last column of a row where every corner's weight is at `least`."""
    low, high = left, right
    for k in range(3):
        edge = (least - starts[k]) * runs[k]
        low = max(low, edge if runs[k] > 0 else left)
        high = min(high, edge if runs[k] < 0 else right)
    first, last = np.ceil(min(low, right + 1) - offset), np.floor(max(high, left) - offset)
    return np.uint32(first), np.uint32(last + 1 if low <= high else 0)


@njit(cache=True, error_model="numpy", _nrt=False)  # type: ignore[untyped-decorator]
def _find_flips(
    meshes: Any,
    mesh_ids: Array,
    window: Window,
    mirrored: bool,
    points: Array,
    faces: Array,
    starts: Array,
    flips: Array,
) -> None:
    base = 0
    for geom in range(len(mesh_ids)):
        vertices = points[base:]
        base += meshes.vertnum[mesh_ids[geom]]
        for index in range(starts[geom], starts[geom + 1]):
            flips[geom] |= _may_flip(
                _triangle(vertices, meshes.face, faces[index], mirrored), window
            )


@_inlined  # type: ignore[untyped-decorator]
def _may_flip(triangle: _Triangle, window: Window) -> bool:
    """Whether it may face away, yet face the camera and cover a sample once its corners snap.

    Mesa draws such a sliver unless a triangle that is sent along with it needs clipping.
    """
    x, y, nearness = triangle
    area, _, left, right, first_row, last_row, nearest = _measure(triangle, window)
    error_px = _ROUNDING_M * nearest * window.px
    span = max(x) - min(x) + max(y) - min(y)
    if area > 2 * error_px * span or min(nearness) < 0:
        return False
    rows = len(window.sample_x)
    for way in range(64):  # each coordinate may have been rounded either way
        ax, ay = _snapped(x[0], error_px, way & 1), _snapped(y[0], error_px, way & 2)
        bx, by = _snapped(x[1], error_px, way & 4), _snapped(y[1], error_px, way & 8)
        cx, cy = _snapped(x[2], error_px, way & 16), _snapped(y[2], error_px, way & 32)
        if (bx - ax) * (cy - ay) <= (by - ay) * (cx - ax):
            continue
        for row in range(int(first_row), int(last_row) + 1):
            sy, offset = (row + 0.5) / rows, window.sample_x[row & (rows - 1)]
            for column in range(int(np.ceil(left - offset)), int(np.floor(right - offset)) + 1):
                sx = column + offset
                if (
                    (bx - ax) * (sy - ay) >= (by - ay) * (sx - ax)
                    and (cx - bx) * (sy - by) >= (cy - by) * (sx - bx)
                    and (ax - cx) * (sy - cy) >= (ay - cy) * (sx - cx)
                ):
                    return True
    return False


@_inlined  # type: ignore[untyped-decorator]
def _snapped(coordinate: float, error_px: float, upwards: int) -> Any:
    return np.rint((coordinate + (error_px if upwards else -error_px)) * 256) / 256


@njit(cache=True, _nrt=False)  # type: ignore[untyped-decorator]
def _gather(meshes: Any, mesh_ids: Array, faces: Array, starts: Array, corners: Array) -> None:
    for geom, mesh in enumerate(mesh_ids):
        has_texture = meshes.texcoordadr[mesh] >= 0
        for index in range(starts[geom], starts[geom + 1]):
            face, out = faces[index], corners[index]
            for k in range(3):
                for axis in range(3):
                    normal = meshes.normaladr[mesh] + meshes.facenormal[face, k]
                    out[k, 2 + axis] = meshes.normal[normal, axis]
                    out[k, 5 + axis] = meshes.vert[
                        meshes.vertadr[mesh] + meshes.face[face, k], axis
                    ]
                for axis in range(2 if has_texture else 0):
                    coordinate = meshes.texcoordadr[mesh] + meshes.facetexcoord[face, k]
                    out[k, axis] = meshes.texcoord[coordinate, axis]
            if not has_texture:
                _sharpen(out)


@_inlined  # type: ignore[untyped-decorator]
def _sharpen(corners: Array) -> None:
    """A corner whose normal is far from its face's takes the face's. In single precision."""
    p, q, r = corners[0], corners[1], corners[2]
    ux, uy, uz = q[5] - p[5], q[6] - p[6], q[7] - p[7]
    vx, vy, vz = r[5] - p[5], r[6] - p[6], r[7] - p[7]
    x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    length = np.sqrt(x * x + y * y + z * z)
    if length < np.float32(1e-10):
        x, y, z = np.float32(0), np.float32(0), np.float32(1)
    else:
        scale = np.float32(1) / length
        x, y, z = x * scale, y * scale, z * scale
    for k in range(3):
        if corners[k, 2] * x + corners[k, 3] * y + corners[k, 4] * z < 0.8:
            corners[k, 2], corners[k, 3], corners[k, 4] = x, y, z
