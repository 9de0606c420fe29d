import os

import pytest
import torch

# Triton reads this as it is imported, which torch may do at any time.
os.environ.setdefault("TRITON_INTERPRET", "0" if torch.cuda.is_available() else "1")

from tests.tiny import Tiny, create_rooms


@pytest.fixture(scope="session", autouse=True)
def _session_cache(tmp_path_factory):
    """Serves the fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cache_dir(tmp_path_factory, monkeypatch):
    """Every test starts with an empty cache of its own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("UGA_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def tiny_rooms(tmp_path_factory):
    """A data root of tiny generated rooms. It is shared: copy it before changing it."""
    return create_rooms(tmp_path_factory.mktemp("data") / "synthetic")


@pytest.fixture(scope="session")
def tiny(tiny_rooms, tmp_path_factory):
    """The tiny rooms, with a Phase-1 checkpoint trained on them."""
    return Tiny.pretrained(tiny_rooms, tmp_path_factory.mktemp("phase1"))
