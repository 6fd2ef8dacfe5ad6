import pytest


@pytest.fixture(autouse=True)
def in_parallel(two_threads):
    """Give every test in this folder two threads, so that the kernels run their parallel code."""
