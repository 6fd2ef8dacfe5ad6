import math

import pytest
import torch
from torch.testing import assert_close

from oneview.cameras import centred_intrinsics
from oneview.datamodules.pix3d.dataset import Body, Scene
from oneview.lightning_modules.meshrcnn.frustum import Frustums, decode_extent, encode_extent
from oneview.lightning_modules.meshrcnn.scenes.detector import Regions
from oneview.lightning_modules.meshrcnn.scenes.targets import Targets
from oneview.meshes import cubify

CAMERA = centred_intrinsics(100, (100, 200))
BOX, DEPTHS = torch.tensor([[110.0, 30, 150, 80]]), torch.tensor([[2.0, 6]])


def test_hand_worked_corners_and_middle():
    frustum = Frustums.around(BOX, DEPTHS, CAMERA)
    points = torch.tensor([[0.2, -0.4, 2], [3, 1.8, 6], [0.9, 0.15, 3]])  # the middle is even in 1 / z
    expected = torch.tensor([[-1.0], [1], [0]]).expand(3, 3)
    assert_close(frustum.from_camera(points), expected)
    assert_close(frustum.to_camera(expected), points)


def test_extent_round_trip():
    encoded = encode_extent(DEPTHS, BOX, torch.tensor([100.0]))
    assert encoded.item() == pytest.approx(math.log(100 * 4 / (4 * 50)))
    assert_close(decode_extent(encoded, BOX, torch.tensor([100.0]), torch.tensor([4.0])), DEPTHS)


@pytest.mark.parametrize("log_extent", [-1e3, 0, 1e3])
def test_predictions_stay_in_front_of_the_camera(log_extent):
    depths = decode_extent(torch.tensor([log_extent]), BOX, torch.tensor([100.0]), torch.tensor([4.0]))
    points = Frustums.around(BOX, depths, CAMERA).to_camera(torch.tensor([[0.0, 0, -4], [0, 0, 4]]))
    assert points.isfinite().all() and (points[:, 2] > 0).all()


def test_targets_of_a_far_box_are_solid_and_unshifted(box_mesh):
    # From this far, perspective is negligible: the object covers pixels 21 to 59 across and 11 to 29 down.
    mesh, masks = box_mesh((-0.19, 0.19), (-0.29, -0.11), (1000, 1000.5)), torch.zeros(1, 80, 80, dtype=torch.uint8)
    masks[0, 11:29, 21:59] = 255
    to_solid = torch.tensor([[1 / 0.19, 0, 0, 0], [0, 1 / 0.09, 0, 0.2 / 0.09], [0, 0, 4, -4001]])
    body = Body(mesh, torch.tensor([1000, 1000.5]), torch.ones(4, 4, 4, dtype=torch.bool), to_solid)
    scene = Scene(0, None, centred_intrinsics(1e5, (80, 80)), None, None, masks, [body])
    zero = torch.tensor([0])
    targets = Targets([scene], Regions(torch.tensor([[0.0, 0, 80, 40]]), zero, zero + 1, zero))

    expected = torch.zeros(1, 8, 8, 8, dtype=torch.bool)
    expected[0, :, 2:6, 2:6] = True
    assert targets.voxels(1, 8).equal(expected)
    cubified, surface = cubify(targets.voxels(1, 8)).vertices, targets.surfaces(1, 2000).points[0]
    assert_close(cubified.aminmax(dim=0), surface.aminmax(dim=0), atol=0.06, rtol=0)
    rows, columns = (targets.masks(1)[0] > 0.5).nonzero().T
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == [8, 19, 7, 20]
