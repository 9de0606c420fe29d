"""These tests need a real MMDetection3D. With UGA_REQUIRE_MMDET3D=1 its absence is a failure."""

import os
from importlib.util import find_spec

import pytest
from mmengine.registry import DefaultScope


def pytest_runtest_setup():
    if find_spec("mmdet3d") is None:
        stop = pytest.fail if os.environ.get("UGA_REQUIRE_MMDET3D") else pytest.skip
        stop("MMDetection3D is not installed; docs/mmdet3d.md says how to")


@pytest.fixture(autouse=True)
def _its_scope():
    with DefaultScope.overwrite_default_scope("mmdet3d"):
        yield
