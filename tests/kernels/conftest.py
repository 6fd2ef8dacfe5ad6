import pytest
import torch


@pytest.fixture(autouse=True)
def two_threads():
    """`make test` gives each process one thread, which would leave the kernels' parallel builds untested."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
