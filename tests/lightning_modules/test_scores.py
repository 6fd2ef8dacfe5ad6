import pytest
import torch

from oneview.datamodules.pix3d.dataset import Body, Scene
from oneview.lightning_modules.meshrcnn.prediction import paste_mask
from oneview.lightning_modules.meshrcnn.scenes.scores import (
    Detections,
    Pix3DScores,
    average_precision,
    match_objects,
)
from oneview.lightning_modules.meshrcnn.shape_scores import compare_shapes
from oneview.meshes import Mesh

SQUARE = Mesh(torch.tensor([[0.0, 0, 5], [2, 0, 5], [2, 2, 5], [0, 2, 5]]), torch.tensor([[0, 1, 2], [0, 2, 3]]))
EMPTY = Mesh(torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.int64))
LEFT, RIGHT = [0, 0, 40, 40], [60, 0, 100, 40]


def moved(z):
    return Mesh(SQUARE.vertices + torch.tensor([0, 0, z]), SQUARE.faces)


def scene_of(*objects):
    """From (box, label) pairs. The masks are at twice the image's size, as an original photo's are."""
    masks = torch.zeros(len(objects), 100, 200, dtype=torch.uint8)
    for mask, ((x0, y0, x1, y1), _) in zip(masks, objects, strict=True):
        mask[2 * y0 : 2 * y1, 2 * x0 : 2 * x1] = 255
    boxes = torch.tensor([box for box, _ in objects]).float().view(-1, 4)
    labels = torch.tensor([label for _, label in objects], dtype=torch.int64)
    return Scene(
        0, torch.zeros(3, 50, 100), None, boxes, labels, masks, [Body(SQUARE, None, None, None)] * len(objects)
    )


def update(metric, scene, *found):
    """From (score, box, label, mask value, mesh) rows."""
    scores, boxes, labels, masks = (torch.tensor([row[column] for row in found]) for column in range(4))
    objects = match_objects(boxes.float().view(-1, 4), labels, scene)
    kept, meshes = objects >= 0, [row[4] for row, number in zip(found, objects, strict=True) if number >= 0]
    masks = masks[kept, None, None].float().expand(-1, 28, 28)
    boxes = boxes.float().view(-1, 4)[kept]
    metric.update(
        Detections(boxes, scores[kept], labels[kept], objects[kept], masks, [EMPTY] * len(meshes), meshes), scene
    )
    return {name: value.item() for name, value in metric.compute().items()}


def test_all_point_average_precision():
    hits, scores = torch.tensor([0, 1, 1, 0, 1.0]), torch.tensor([0.6, 0.9, 0.5, 0.8, 0.4])
    # In score order: hit, miss, miss, hit, hit. The second hit's 2/4 is lifted to the third's 3/5.
    assert average_precision(scores, hits, 4) == pytest.approx(100 * (1 + 0.6 + 0.6) / 4)


def test_shape_scores_of_parallel_squares():
    # The side of 2 is scaled to 10, so the gap of 0.08 becomes 0.4.
    chamfer, normal, *f1, _, _ = compare_shapes([moved(0.08)], [SQUARE], seed=0)[0].tolist()
    assert chamfer == pytest.approx(2 * 0.4**2, abs=0.01) and normal == pytest.approx(1)
    assert f1 == pytest.approx([0, 0, 100])


def test_f1_is_the_harmonic_mean():
    half = Mesh(SQUARE.vertices * torch.tensor([0.5, 1, 1]), SQUARE.faces)  # recalls 5.3 of the 10 across
    assert compare_shapes([half], [SQUARE], seed=0)[0, 3] == pytest.approx(200 * 0.53 / 1.53, abs=1.5)


@pytest.mark.parametrize("mesh", [EMPTY, moved(torch.nan), Mesh(SQUARE.vertices * 0, SQUARE.faces), moved(1e30)])
def test_a_bad_mesh_is_a_miss_and_leaves_the_others_alone(mesh):
    bad, good = compare_shapes([mesh, SQUARE], [SQUARE, SQUARE], seed=0)
    assert bad[:2].isnan().all() and not bad[2:5].any() and good[3] == 100


def test_masks_are_pasted_at_their_exact_box():
    pasted = paste_mask(torch.ones(28, 28), torch.tensor([10.4, 5, 30, 20.5]), scene_of().image.shape[1:], (100, 200))
    rows, columns = pasted.nonzero().T
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == [10, 40, 21, 59]


def test_the_three_aps_claim_independently():
    found = (0.9, LEFT, 1, 0, moved(1)), (0.8, LEFT, 1, 1, moved(1)), (0.7, [0, 0, 40, 16], 1, 1, SQUARE)
    scores = update(Pix3DScores(["bed"]), scene_of((LEFT, 1)), *found)
    assert [scores[f"ap_{kind}"] for kind in ("box", "mask", "mesh")] == pytest.approx([100, 50, 100 / 3])
    assert scores["f1_0.3"] == 0 and scores["ap_mesh_cubified"] == 0  # of the top detection, and of empty meshes


def test_far_detections_are_discarded_and_near_wrong_ones_are_not():
    metric = Pix3DScores(["bed", "desk", "sofa"])
    update(
        metric, scene_of((LEFT, 1)), (0.9, RIGHT, 1, 1, SQUARE), (0.8, LEFT, 2, 1, SQUARE), (0.5, LEFT, 1, 1, SQUARE)
    )
    scores = update(metric, scene_of((LEFT, 2)), (0.6, LEFT, 2, 1, SQUARE))
    assert (scores["ap_mesh_bed"], scores["ap_mesh_desk"], scores["ap_mesh"]) == (100, 50, 75)
    assert "ap_mesh_sofa" not in scores


def test_images_with_several_objects_none_or_no_detections():
    metric = Pix3DScores(["bed"])
    assert update(metric, scene_of((LEFT, 1)))["ap_mesh"] == 0
    update(metric, scene_of(), (0.99, LEFT, 1, 1, SQUARE))
    scores = update(metric, scene_of((LEFT, 1), (RIGHT, 1)), (0.9, RIGHT, 1, 1, SQUARE), (0.8, LEFT, 1, 1, SQUARE))
    assert [scores[name] for name in ("ap_box", "ap_mask", "ap_mesh", "f1_0.3")] == pytest.approx([200 / 3] * 4)
    assert scores["reconstructed"] == pytest.approx(2 / 3) and scores["images"] == 3
