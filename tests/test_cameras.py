import torch
from torch.testing import assert_close

from oneview.cameras import centred_intrinsics, resize_intrinsics, rotation, transform_points


def test_a_resized_camera_stays_centred():
    resized = resize_intrinsics(centred_intrinsics(100, (30, 40)), (30, 40), (60, 20))
    assert resized.tolist() == [[50, 0, 9.5], [0, 200, 29.5], [0, 0, 1]]


def test_rotations_are_right_handed():
    x, y, z = torch.eye(3)
    assert_close([rotation("z", 90) @ x, rotation("x", 90) @ y, rotation("y", 90) @ z], [y, z, x])


def test_transforms_stay_exact_under_autocast():
    points, matrices = torch.rand(2, 5, 3), torch.rand(2, 3, 4)
    with torch.autocast("cpu", torch.bfloat16):
        moved = transform_points(points, matrices)
    assert_close(moved, points @ matrices[..., :3].mT + matrices[:, None, :, 3])
