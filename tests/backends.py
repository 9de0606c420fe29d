"""Runs a test on each back end that is installed."""

import pytest

from uga_mm.errors import UserError
from uga_mm.ops.backends import _BACKENDS, get_backend


@pytest.fixture(params=list(_BACKENDS))
def backend(request):
    try:
        get_backend(request.param)
    except (UserError, ImportError) as error:
        pytest.skip(str(error))
    return request.param
