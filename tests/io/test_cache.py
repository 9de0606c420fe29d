import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from uga_mm.errors import UserError
from uga_mm.io.cache import cached, digest
from uga_mm.io.files import atomic_write


class Builder:
    calls = 0

    def __call__(self):
        self.calls += 1
        time.sleep(0.02)
        return {"values": torch.arange(100.0)}


def test_a_digest_follows_content_alone(tmp_path):
    array = np.arange(6).reshape(2, 3)
    assert digest(array) == digest(torch.from_numpy(array)) == digest(np.asfortranarray(array))
    assert len({digest(a) for a in (array, array + 1, array.reshape(3, 2), array.view(float))}) == 4
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1})
    for name, text in {"one": "x", "copy": "x", "other": "y"}.items():
        (tmp_path / name).write_text(text)
    assert digest(tmp_path / "one") == digest(tmp_path / "copy") != digest(tmp_path / "other")


def test_an_entry_is_built_once_for_each_key_however_many_ask_at_once():
    build = Builder()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda key: cached("kind", key, build), [1, 1, 1, 1]))
    assert build.calls == 1 and all(list(r) == ["values"] and r["values"][7] == 7 for r in results)
    cached("kind", 2, build)
    assert build.calls == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-10],
        lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
        lambda data: data.replace(b"values", b"valves"),
        lambda data: data.replace(b"F32", b"I32"),
    ],
)
def test_a_damaged_entry_is_built_again(cache_dir, damage):
    build = Builder()
    cached("kind", 1, build)
    (path,) = cache_dir.rglob("*.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert torch.equal(cached("kind", 1, build)["values"], torch.arange(100.0))
    assert build.calls == 2


def test_a_cache_that_cannot_be_written_names_the_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("UGA_CACHE", str(tmp_path / "file"))
    with pytest.raises(UserError, match="Set UGA_CACHE"):
        cached("kind", 1, Builder())


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
