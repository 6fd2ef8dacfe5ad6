import pytest


@pytest.fixture(autouse=True)
def in_parallel(two_threads):
    """Runs the kernels' parallel builds."""
