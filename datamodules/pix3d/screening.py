"""Reads every file of a dataset once before training, so that no problem waits until step 8,000."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from oneview.cameras import transform_points
from oneview.datamodules.cache import CacheEntry, stamp
from oneview.datamodules.inventory import hash_files, hash_picture, hash_values
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.pix3d.overlap import measure_overlap
from oneview.datamodules.pix3d.records import Annotation, Record
from oneview.datamodules.solids import Shape, load_shape
from oneview.errors import InputError
from oneview.media.images import WrongSizeError, read_photo
from oneview.media.masks import read_mask
from oneview.meshes import Mesh
from oneview.meshes.files import mesh_files
from oneview.terminal import listing

_THUMBNAIL_SIZE = (32, 32)  # enough to tell photos apart, and far quicker to decode than a whole one
_LEAST_DEPTH_EXTENT = 1e-4  # as a share of the object's distance


class Severity(StrEnum):
    BROKEN = "broken"  # a file is missing or corrupt, which stops the run
    UNUSABLE = "unusable"  # the labels do not describe the photo, so the record is left out
    UNTRAINABLE = "untrainable"  # it has no frustum to learn in, but can be scored
    CONTRADICTORY = "contradictory"  # the labels disagree with each other


class Findings(NamedTuple):
    """What reading one record's files showed."""

    problems: list[tuple[Severity, str]]
    hashes: tuple[int, int]  # as in `Inventory`
    signatures: list[list[float]]  # of its objects' shapes
    overlaps: list[tuple[float, float]]  # the `iou` and `covered` of each object that could be measured

    def messages(self, *severities: Severity) -> list[str]:
        return [message for severity, message in self.problems if severity in severities]


def screen(records: Sequence[Record]) -> list[Findings]:
    """Return each record's findings, which are cached until a record or one of its files changes.

    Raises:
        InputError: naming the files that are missing or corrupt.
    """
    meshes = sorted({annotation.mesh for record in records for annotation in record.objects})
    masks = [annotation.mask for record in records for annotation in record.objects]
    geometry = [file for mesh in meshes for file in mesh_files(mesh)]
    stamps = [stamp(path) for path in [*geometry, *masks, *(record.image for record in records)]]
    results = CacheEntry("screening", (records, stamps)).get(partial(_screen_all, records, meshes))
    return [Findings(*result) for result in results]


def _screen_all(records: Sequence[Record], meshes: list[Path], _: Path) -> list[Findings]:
    parallel_map(_cache_shape, meshes, "Preparing meshes")  # first, so that no two workers wait for the same one
    findings = parallel_map(_screen_record, records, "Checking records")
    if broken := [message for found in findings for message in found.messages(Severity.BROKEN)]:
        raise InputError(f"Replace these files, or remove the records that name them:{listing(broken)}")
    return findings


def _cache_shape(path: Path) -> None:
    with suppress(InputError):  # it is reported with each record that uses it
        load_shape(path)


def _screen_record(record: Record) -> Findings:
    problems = list[tuple[Severity, str]]()

    def attempt(read: Callable[..., Any], *arguments: Any) -> Any:
        """Return what `read` gives, or note why it could not and return None."""
        try:
            return read(*arguments)
        except InputError as error:
            problems.append((Severity.UNUSABLE if isinstance(error, WrongSizeError) else Severity.BROKEN, str(error)))
            return None

    thumbnail = attempt(read_photo, record.image, record.size, _THUMBNAIL_SIZE)
    labels, signatures, overlaps = [], [], list[tuple[float, float]]()
    for annotation in record.objects:
        mask = attempt(read_mask, annotation.mask, record.size)
        shape = attempt(load_shape, annotation.mesh)
        if mask is not None and shape is not None:
            problems += _check_object(record, annotation, mask, shape, overlaps)
            signatures.append(shape.signature)
            labels.append((annotation.category, annotation.box, annotation.pose, shape.file_hash))
    if any(severity == Severity.BROKEN for severity, _ in problems):
        return Findings(problems, (0, 0), signatures, overlaps)

    files = hash_files(record.image, *(annotation.mask for annotation in record.objects))
    content = files if thumbnail is None else hash_values(record.size, hash_picture(thumbnail))
    return Findings(problems, (content, hash_values(files, record.camera, labels)), signatures, overlaps)


def _check_object(
    record: Record, annotation: Annotation, mask: Image.Image, shape: Shape, overlaps: list[tuple[float, float]]
) -> list[tuple[Severity, str]]:
    """Return what is wrong with one object's pose, and add to `overlaps` if it is in front of the camera."""
    subject = f"{record.image}: the {annotation.category}"
    vertices = transform_points(shape.mesh.vertices, shape.placed(annotation.pose))
    near, far = vertices[:, 2].aminmax()
    if near + far <= 0:
        return [(Severity.UNUSABLE, f"{subject} is behind the camera")]
    if near <= 0:
        return [(Severity.UNTRAINABLE, f"{subject} reaches behind the camera")]
    if far - near < _LEAST_DEPTH_EXTENT * far:
        return [(Severity.UNTRAINABLE, f"{subject} has no depth extent")]
    overlap = measure_overlap(record, annotation, mask, Mesh(vertices, shape.mesh.faces))
    overlaps.append((overlap.iou, overlap.covered))
    return [(Severity.CONTRADICTORY, f"{subject} {overlap.contradiction}")] if overlap.contradiction else []
