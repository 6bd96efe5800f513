import numpy as np
import pytest


@pytest.fixture
def plan(tmp_path):
    return tmp_path / "net.tbm"


@pytest.fixture
def normal():
    random = np.random.default_rng(1)
    return lambda *shape: random.normal(size=shape).astype("float32")
