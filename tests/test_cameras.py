import pytest
import torch
from torch.testing import assert_close

from oneview.cameras import centred_intrinsics, look_at, resize_intrinsics, rotation, transform_points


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


def test_look_at_puts_the_target_ahead_and_up_above_it():
    points = torch.tensor([[1.0, 0, 0], [1, 2, 0], [4, 0, 0]])  # the target, above it, and to its right
    seen = transform_points(points, look_at([1, 0, 5], target=[1, 0, 0]))
    assert seen.tolist() == [[0, 0, 5], [0, -2, 5], [3, 0, 5]]
    with pytest.raises(ValueError, match="looks along `up`"):
        look_at([0, 3, 0])
