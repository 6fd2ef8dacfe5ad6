"""Reads every file of a dataset once before training, so that no problem waits until step 8,000."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import torch

from oneview.cameras import transform_points
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.pix3d.records import Record
from oneview.datamodules.solids import load_shape
from oneview.errors import InputError
from oneview.files import cache_folder, digest, read_json, stamp, write_json
from oneview.media.images import WrongSizeError, read_mask, read_photo
from oneview.meshes.batch import area_vectors

_CACHE_FORMAT = 1
_ANY_SMALL_SIZE = (8, 8)
_LEAST_DEPTH_EXTENT = 1e-4  # as a share of the object's distance


class Severity(StrEnum):
    BROKEN = "broken"  # a file is missing or corrupt, which stops the run
    UNUSABLE = "unusable"  # the labels do not describe the photo, so the record is left out
    UNTRAINABLE = "untrainable"  # it has no frustum to learn in, but can be scored


class Problem(NamedTuple):
    severity: Severity
    message: str


def screen(records: Sequence[Record]) -> list[list[Problem]]:
    """Each record's problems. The answer is cached until a record or one of its files changes."""
    meshes = sorted({found.mesh for record in records for found in record.objects})
    images = [path for record in records for path in (record.image, *(found.mask for found in record.objects))]
    cached = cache_folder() / "screening" / f"{digest(_CACHE_FORMAT, records, *map(stamp, meshes + images))}.json"
    if cached.exists():
        return [[Problem(Severity(severity), text) for severity, text in own] for own in read_json(cached)]
    parallel_map(_cache_shape, meshes, "Preparing meshes")  # first, so that no two workers parse the same one
    problems = parallel_map(_problems, records, "Checking records")
    if not any(problem.severity == Severity.BROKEN for own in problems for problem in own):
        write_json(cached, problems)  # a read may fail for passing reasons, such as permissions
    return problems


def _cache_shape(path: Path) -> None:
    try:
        load_shape(path)
    except InputError:
        return  # reported with each record that uses it


def _problems(record: Record) -> list[Problem]:
    problems = []
    for read, path in [(read_photo, record.image), *((read_mask, found.mask) for found in record.objects)]:
        try:
            read(path, record.size, _ANY_SMALL_SIZE)
        except InputError as error:
            problems.append(
                Problem(Severity.UNUSABLE if isinstance(error, WrongSizeError) else Severity.BROKEN, str(error))
            )
    for found in record.objects:
        try:
            mesh = load_shape(found.mesh).mesh
        except InputError as error:
            problems.append(Problem(Severity.BROKEN, str(error)))
            continue
        near, far = transform_points(mesh.vertices, torch.tensor(found.pose))[:, 2].aminmax()
        subject = f"{record.image}: the {found.category}"
        if not area_vectors(*mesh).any():
            problems.append(Problem(Severity.BROKEN, f"{found.mesh} has no surface area"))
        elif near + far <= 0:
            problems.append(Problem(Severity.UNUSABLE, f"{subject} is behind the camera"))
        elif near <= 0:
            problems.append(Problem(Severity.UNTRAINABLE, f"{subject} reaches behind the camera"))
        elif far - near < _LEAST_DEPTH_EXTENT * far:
            problems.append(Problem(Severity.UNTRAINABLE, f"{subject} has no depth extent"))
    return problems
