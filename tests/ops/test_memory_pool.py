import random

import pytest

from uga_mm.ops.kernels import memory


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    for name, value in dict(_slabs=[], _SLAB=40_000, _LEAST_POOLED=4).items():
        monkeypatch.setattr(memory, name, value)


def held_bytes():
    return sum(len(slab.memory) for slab in memory._slabs)


def test_memory_is_reused_only_when_its_last_view_is_gone():
    first = memory.empty(100).fill_(1)
    address, corner = first.data_ptr(), first[:4].detach().numpy()
    del first
    second = memory.empty(100).fill_(2)
    assert second.data_ptr() != address and corner.tolist() == [1] * 4
    del corner
    assert memory.empty(90).data_ptr() == address


def test_live_tensors_never_overlap_and_all_comes_back():
    rng, live = random.Random(0), {}
    for step in range(2000):
        slot = rng.randrange(20)
        live[slot] = step, memory.empty(rng.choice([1, 17, 900, 3000, 12_000])).fill_(step)
        assert live[slot][1].data_ptr() % 64 == 0
        if step % 20 == 0:
            assert all((tensor == value).all() for value, tensor in live.values())
    assert 0 < held_bytes() <= 20 * 48_000
    live.clear()
    memory.release()
    assert held_bytes() == 0


def test_growing_sizes_do_not_pile_up():
    for size in range(16_000, 32_001, 1600):
        memory.empty(size)
    assert held_bytes() == 4 * 32_000
