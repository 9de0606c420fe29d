"""Runs a test on each back end that is installed and computes on a CPU."""

import pytest

from uga_mm.errors import UserError
from uga_mm.ops.backends import _BACKENDS, get_backend


@pytest.fixture(params=[name for name in _BACKENDS if name != "triton"])  # see tests/gpu
def backend(request):
    try:
        get_backend(request.param)
    except (UserError, ImportError) as error:
        pytest.skip(str(error))
    return request.param
