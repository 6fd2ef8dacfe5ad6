"""A row of panels for each photo: what was detected, and its meshes."""

from collections.abc import Sequence

from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.pictures import SHAPE_CAPTIONS, named_meshes, shape_panels, together
from oneview.lightning_modules.meshrcnn.prediction import paste_mask
from oneview.lightning_modules.meshrcnn.scenes.scores import Detections
from oneview.media.drawing import BLUE, contact_sheet, draw_region, photo_panel


def draw_scenes(scenes: Sequence[Scene], results: Sequence[Detections], classes: Sequence[str]) -> Media:
    """Draw each true object's highest-scoring detection. Everything must be on the CPU."""
    rows, predicted, true = [], [], []
    for scene, found in zip(scenes, results, strict=True):
        objects = found.objects.tolist()
        shown = [objects.index(number) for number in sorted(set(objects))]
        photo, intrinsics = photo_panel(scene.image, scene.intrinsics)
        labelled = photo
        for row in shown:
            mask = paste_mask(found.masks[row], found.boxes[row], scene.image.shape[1:], (photo.height, photo.width))
            label = f"{classes[int(found.labels[row]) - 1]} {found.scores[row]:.2f}"
            labelled = draw_region(labelled, found.boxes[row] * photo.width / scene.image.shape[2], mask, label, BLUE)
        initial = together([found.cubified[row] for row in shown])
        predicted.append(together([found.meshes[row] for row in shown]))
        true.append(together([body.mesh for body in scene.bodies]))
        rows.append([photo, labelled, *shape_panels(photo, intrinsics, initial, predicted[-1], true[-1])])
    sheet = contact_sheet(["photo", "box and mask", *SHAPE_CAPTIONS], rows)
    return Media({"scenes": sheet}, named_meshes(predicted, true))
