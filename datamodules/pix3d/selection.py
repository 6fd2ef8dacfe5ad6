"""Decides, from what screening found, which records each split keeps and when a dataset cannot be right."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median

import numpy as np

from oneview.datamodules.inventory import Inventory
from oneview.datamodules.pix3d.screening import Findings, Severity
from oneview.datamodules.shape_identity import group_shapes, linked_groups
from oneview.errors import InputError
from oneview.terminal import listing

_MOST_CONTRADICTORY = 0.01  # a large dataset has a few bad labels. More than this share is a wrong convention
_LEAST_MEDIAN_COVERED = 0.75


def inventory_of(findings: Sequence[Findings]) -> Inventory:
    return Inventory.of([found.hashes for found in findings])


def grouped_by_shape(findings: Sequence[Findings]) -> Inventory:
    """Return an inventory in which records count as one content if they share a photo or a shape, even indirectly."""
    inventory = inventory_of(findings)
    photo_of_record = np.unique(inventory.contents, return_inverse=True)[1]
    record_of_object = np.repeat(np.arange(len(findings)), [len(found.signatures) for found in findings])
    shape_of_object = group_shapes([signature for found in findings for signature in found.signatures])
    # The graph's nodes are the photos, and after them the shapes.
    links = np.column_stack([photo_of_record[record_of_object], len(findings) + shape_of_object])
    groups = linked_groups(len(findings) + len(shape_of_object), links)
    return inventory._replace(contents=groups[photo_of_record])


def check_agreement(findings: Sequence[Findings]) -> None:
    """Stop if more than a few objects' labels disagree, or if most meshes lie only partly on their masks."""
    messages = [message for found in findings for message in found.messages(Severity.CONTRADICTORY)]
    objects = sum(len(found.signatures) for found in findings)
    if len(messages) > _MOST_CONTRADICTORY * objects:
        raise InputError(
            f"The labels of {len(messages):,} of {objects:,} objects cannot be right. Correct or remove them; "
            f"docs/data.md gives the conventions:{listing(messages)}"
        )
    covered = [share for found in findings for _, share in found.overlaps]
    if covered and median(covered) < _LEAST_MEDIAN_COVERED:
        raise InputError(
            f"The posed meshes cover a median of only {median(covered):.0%} of their masks. Check the rotations' axes "
            "and whether they are transposed, the scale and the focal length; docs/data.md gives the conventions."
        )


def check_classes(found: Collection[str], listed: Sequence[str], subject: str) -> None:
    """Refuse classes in the data that `data.classes` lacks."""
    if unknown := sorted(set(found) - set(listed)):
        check_spellings({*found, *listed}, subject)
        raise InputError(f"{subject} has the classes {unknown}. Add them to data.classes.")


def check_spellings(classes: Collection[str], subject: str) -> None:
    """Refuse classes that differ only in case or spaces, which are almost surely meant as one."""
    spellings = defaultdict(list)
    for name in sorted(classes):
        spellings["".join(name.casefold().replace("_", " ").split())].append(name)
    for names in spellings.values():
        if len(names) > 1:
            raise InputError(
                f"{subject}: the classes {' and '.join(map(repr, names))} differ only in case or spaces. "
                "Spell them alike, or list each in data.classes if they are different things."
            )
