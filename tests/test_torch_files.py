import os
from collections import Counter, deque

import pytest
import torch
from torch.testing import assert_close

from oneview.torch_files import read_torch_file


def save_as_before_1_6(content, path):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def test_the_old_format_gives_back_every_kind_of_tensor(tmp_path):
    grid = torch.rand(4, 6)
    dtypes = torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.half, torch.double
    content = {
        "views": [grid, grid.T, grid[1:, ::2], grid[2, 3], torch.zeros(0, 3)],
        "dtypes": [(100 * grid).to(dtype) for dtype in (*dtypes, torch.bfloat16)],
        "layer": torch.nn.BatchNorm1d(3).state_dict(),
        "parameter": torch.nn.Parameter(grid + 1),
        "epoch": 30,
    }
    assert_close(read_torch_file(save_as_before_1_6(content, tmp_path / "old.pth")), content, rtol=0, atol=0)


def test_no_code_in_the_old_format_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    content = {"trap": Trap(), "milestones": Counter([8000]), "recent": deque([1, 2]), "weight": torch.ones(2)}
    assert read_torch_file(save_as_before_1_6(content, tmp_path / "old.pth"))["weight"].tolist() == [1, 1]
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(("missing", "error"), [(1, ValueError), (4000, EOFError)])
def test_a_file_that_is_cut_short_is_refused(missing, error, tmp_path):
    path = save_as_before_1_6(torch.ones(1000), tmp_path / "old.pth")
    path.write_bytes(path.read_bytes()[:-missing])
    with pytest.raises(error):
        read_torch_file(path)
