"""Photographs arranged pieces: in a room, before a picture, or as a catalogue does."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from oneview.cameras import centred_intrinsics, transform_points
from oneview.datamodules.furniture.scene import Photo, Sighting, framing_pose
from oneview.datamodules.generated import one_of
from oneview.datamodules.interiors import finishes, pictures
from oneview.datamodules.interiors.lighting import corner_normals, illuminate, unit
from oneview.datamodules.interiors.parts import Workshop, chance
from oneview.datamodules.interiors.staging import CLUTTER, FLOOR, WALL, Placed, floor_alone, furnished_room
from oneview.datamodules.pix3d.records import SENSOR_WIDTH_MM
from oneview.kernels import Hit, rasterize
from oneview.meshes import Mesh, TexturedMesh
from oneview.meshes.batch import merge

_GAMMA = 2.2
_NO_MATERIAL = -1
_LEAST_SEEN = 0.5  # of the main piece. A view that shows less is drawn again
_ATTEMPTS = 20
# Another piece is labelled if this share of its outline is not hidden, and that is this share of the picture.
_LEAST_SEEN_OF_OTHERS = 0.2
_LEAST_AREA_OF_OTHERS = 0.004


class _Shot(NamedTuple):
    """A camera, and the geometry that it sees: the pieces' faces in their order, and then the room's."""

    pose: Tensor  # (3, 4), from the world
    focal_length_mm: float
    room: Workshop
    scene: Mesh
    hit: Hit
    sightings: list[Sighting]


def photograph(
    pieces: Sequence[Placed],
    side: int,
    random: Generator,
    backdrops: Sequence[Path] = (),
    usual_azimuth: float | None = 0,
    paint: TexturedMesh | None = None,
) -> Photo:
    """Take a `side` x `side` picture of the first of the `pieces`, with whatever is seen of the others.

    Args:
        backdrops: photos to stand the pieces in front of.
        usual_azimuth: in degrees from the side that faces -z, around which most views are. None favours no side.
        paint: the first piece's own colours, on the same faces.
    """
    setting = one_of(random, ["room", "picture", "catalogue"], p=[0.5, 0.15, 0.35])
    for _ in range(_ATTEMPTS):
        shot, seen_share = _shoot(pieces, setting == "room", usual_azimuth, side, random)
        if seen_share >= _LEAST_SEEN:
            break
    screen = FLOOR  # the material that shows the backdrop, with the shadows that fall on it
    if setting == "room":
        screen = WALL if chance(random, 0.3) else _NO_MATERIAL
    if setting == "catalogue" or screen == _NO_MATERIAL:
        backdrop = pictures.catalogue_backdrop(side, random)
    else:
        backdrop = pictures.busy_backdrop(side, backdrops, random)
    picture = _develop(shot, pieces, backdrop, screen, paint, random)
    return Photo(pictures.weathered(picture, random), shot.focal_length_mm, shot.sightings)


def _shoot(
    pieces: Sequence[Placed], in_room: bool, usual_azimuth: float | None, side: int, random: Generator
) -> tuple[_Shot, float]:
    """Draw a view and a room, and return them with the share of the main piece that is not hidden."""
    dressed = [placed.moved(placed.piece.dressed) for placed in pieces]
    occupied = merge(dressed).vertices
    framed = occupied if chance(random, 0.4) else dressed[0].vertices
    focal_length_mm = float(np.exp(random.uniform(np.log(26), np.log(70 if in_room else 120))))
    pose = _random_pose(framed, focal_length_mm, usual_azimuth, random)
    intrinsics = centred_intrinsics(focal_length_mm * side / SENSOR_WIDTH_MM, (side, side))
    room = furnished_room(occupied, _eye(pose), random) if in_room else floor_alone()
    scene = merge([*dressed, *room.parts])
    hit = rasterize(transform_points(scene.vertices, pose)[None], scene.faces, intrinsics, (side, side))

    poses = [pose @ torch.cat([placed.pose, torch.eye(4)[3:]]) for placed in pieces]
    bare = [
        transform_points(placed.piece.mesh.vertices, to_camera) for placed, to_camera in zip(pieces, poses, strict=True)
    ]
    masks = rasterize(bare, [placed.piece.mesh.faces for placed in pieces], intrinsics, (side, side)).mask
    owners = torch.bucketize(
        hit.face_index[0], torch.tensor([len(mesh.faces) for mesh in dressed]).cumsum(0), right=True
    )
    sightings = []
    seen_shares = []
    for number, mask in enumerate(masks):
        seen = int((mask & (owners == number)).sum())
        seen_shares.append(seen / max(int(mask.sum()), 1))
        is_plain_to_see = seen_shares[-1] >= _LEAST_SEEN_OF_OTHERS and seen >= _LEAST_AREA_OF_OTHERS * side**2
        if seen and bare[number][:, 2].min() > 0 and (number == 0 or is_plain_to_see):
            sightings.append(Sighting(number, mask, poses[number], occluded=seen_shares[-1] < 0.99))
    return _Shot(pose, focal_length_mm, room, scene, hit, sightings), seen_shares[0]


def _random_pose(framed: Tensor, focal_length_mm: float, usual_azimuth: float | None, random: Generator) -> Tensor:
    """Draw a (3, 4) view that the (N, 3) points fill by half or more, and that sometimes cuts them off."""
    azimuth = random.uniform(-180, 180)
    if usual_azimuth is not None and chance(random, 0.8):
        azimuth = usual_azimuth + random.uniform(-70, 70)
    angles = azimuth, random.triangular(0, 14, 45), random.normal(0, 2)
    fill = random.uniform(1, 1.2) if chance(random, 0.06) else random.triangular(0.55, 1, 1)
    centre = (framed.amin(0) + framed.amax(0)) / 2
    pose = framing_pose(framed - centre, angles, focal_length_mm / SENSOR_WIDTH_MM, fill, random)
    pose[:, 3] -= pose[:, :3] @ centre
    return pose if _eye(pose)[1] > 0.05 else _random_pose(framed, focal_length_mm, usual_azimuth, random)


def _eye(pose: Tensor) -> Tensor:
    return -pose[:, :3].T @ pose[:, 3]


def _develop(
    shot: _Shot,
    pieces: Sequence[Placed],
    backdrop: Image.Image,
    screen: int,
    paint: TexturedMesh | None,
    random: Generator,
) -> Image.Image:
    """Colour and light a shot's pixels."""
    hit = shot.hit
    face_index = hit.face_index.flatten()
    eye = _eye(shot.pose)
    at_corners = torch.cat([shot.scene.vertices[shot.scene.faces], corner_normals(shot.scene)], 2)  # (F, 3, 6)
    positions, normals = hit.interpolate(at_corners[None]).view(-1, 6).T.contiguous().chunk(2)  # each (3, P)
    normals = unit(normals) * (normals * (eye[:, None] - positions)).sum(0).sign()  # light the side that is seen

    table, materials = _materials(shot.room, pieces, random)
    materials = materials[face_index]
    colors, gloss = finishes.apply_finishes(table, materials, positions, random)
    if paint:
        on_main = (face_index >= 0) & (face_index < len(paint.faces))
        vertices, faces = pieces[0].moved(pieces[0].piece.mesh)
        alone = rasterize(transform_points(vertices, shot.pose)[None], faces, hit.intrinsics, backdrop.size)
        colors = paint.albedo(alone).reshape(-1, 3).T.where(on_main, colors)

    furniture = [placed.moved(placed.piece.dressed) for placed in pieces]
    radius = 1.5 * float(merge(furniture).vertices.norm(dim=1).max())
    light = illuminate(positions, normals, eye, merge([*furniture, *floor_alone().parts]), radius, random)
    linear = (_power(colors, _GAMMA) * light.diffuse + gloss * light.specular) * random.uniform(0.9, 1.5)
    lit = _power(linear, 1 / _GAMMA)

    behind = torch.from_numpy(np.array(backdrop)).view(-1, 3).T.contiguous() / 255
    shadow = _power(light.unshadowed_share, 0 if chance(random, 0.3) else random.uniform(0.1, 0.6))
    is_screen = materials == screen
    pixels = (behind * shadow).where(is_screen, lit).where(face_index >= 0, behind)
    smooth = hit.antialias(pixels.T.reshape(*hit.face_index.shape, 3))[0]
    return Image.fromarray((smooth * 255).round().clamp(0, 255).byte().numpy())


def _power(values: Tensor, exponent: float) -> Tensor:
    """Raise values, clipped to at most 1, to a power. On a CPU this is several times quicker than `pow`."""
    return (values.clamp(1e-4, 1).log() * exponent).exp()


def _materials(room: Workshop, pieces: Sequence[Placed], random: Generator) -> tuple[list[finishes.Finish], Tensor]:
    """Return the finishes, the room's first, and each face's number among them.

    Copies of a piece look alike, and so do the pieces of some scenes, so that colour alone cannot tell them apart.
    """
    table = [finishes.flooring(random), finishes.wall(random), *(finishes.fabric(random, 0.4) for _ in CLUTTER)]
    first_of_piece: dict[int, int] = {}
    suite = finishes.piece_finishes(random) if chance(random, 0.35) else None
    materials = []
    for placed in pieces:
        if id(placed.piece) not in first_of_piece:
            first_of_piece[id(placed.piece)] = len(table)
            table += suite or finishes.piece_finishes(random)
        materials.append(first_of_piece[id(placed.piece)] + placed.piece.materials)
    return table, torch.cat([*materials, torch.tensor(room.materials)])
