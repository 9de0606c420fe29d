"""The Triton back end as a whole. ``test_ops.py`` holds each kernel to its definition."""

import json
import os
import pkgutil
import subprocess
import sys
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch

from uga_mm.errors import UserError
from uga_mm.ops.backends import get_backend
from uga_mm.ops.octree import build_octree

pytestmark = pytest.mark.usefixtures("interpreter_or_gpu")


def level_of(grid):
    return build_octree(grid, (len(grid),), 1, finest_kernel=5)[1][0]


def test_all_kernels_compile_for_sm_80_and_sm_90():
    # A process of its own, since Triton either interprets or compiles.
    environment = {**os.environ, "TRITON_INTERPRET": "0"}
    output = subprocess.check_output([sys.executable, __file__], env=environment, timeout=900)
    defined, variants = json.loads(output.splitlines()[-1])
    for arch, shared_memory in {80: 163 * 1024, 90: 227 * 1024}.items():
        own = [variant for variant in variants if variant["arch"] == arch]
        assert {variant["kernel"] for variant in own} == set(defined)
        assert max(variant["shared"] for variant in own) <= shared_memory
    products = [v for v in variants if v["kernel"] in ("_convolve", "_weight_gradient")]
    # float32 stays off the tensor cores, which would round it.
    uses = {(variant["type"], variant["tensor_cores"]) for variant in products}
    assert uses == {("float32", False), ("float16", True), ("bfloat16", True)}


def test_a_small_model_trains_as_on_the_torch_back_end():
    from tests.devices import DEVICE
    from uga_mm.models import PTv3

    def step(backend):
        torch.manual_seed(0)
        widths = dict(enc_channels=(16, 16), enc_depths=(1, 1), dec_channels=(16,), dec_depths=(1,))
        net = PTv3(**widths, stem_kernel=3, patch_size=32, backend=backend, with_cp=True)
        grid = torch.randint(6, (90, 3)).unique(dim=0).to(DEVICE)
        out = net.to(DEVICE)(torch.randn(len(grid), 6, device=DEVICE), net.plan(grid, (len(grid),)))
        return out, torch.autograd.grad(out.square().mean(), list(net.parameters()))

    torch.testing.assert_close(step("triton"), step("torch"), atol=1e-4, rtol=1e-3)


def test_tiles_skip_the_taps_that_their_voxels_lack():
    from tests.devices import DEVICE
    from uga_mm.ops.triton_kernels.tiles import group_into_tiles

    # Pairs along x, far apart: in z-order the two patterns alternate.
    left = torch.tensor([[4 * i, 0, 0] for i in range(64)])
    grid = torch.cat([left, left + torch.tensor([1, 0, 0])]).to(DEVICE)
    tiles = group_into_tiles(level_of(grid).neighbours[3])
    assert [row.nonzero()[:, 0].tolist() for row in tiles.used] == [[4, 13], [13, 22]]


def test_what_a_kernel_cannot_read_is_refused(monkeypatch):
    ops, level = get_backend("triton"), level_of(torch.zeros(1, 3, dtype=torch.long))
    with pytest.raises(ValueError, match="shape"):
        ops.conv(torch.ones(1, 8), torch.ones(4, 3, 3, 3, 16), None, level)
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    with pytest.raises(UserError, match="needs a GPU"):
        ops.max_pool(torch.ones(1, 8), level)


def compile_all():
    import triton
    from triton.backends.compiler import GPUTarget

    from uga_mm.ops import triton_kernels

    variants = []

    def compile_instead(kernel, grid, *arguments, **constants):
        """All of a launch but the run itself, for a driver that only names its GPU."""
        for arch in (80, 90):
            driver = SimpleNamespace(
                get_current_device=partial(int, arch),
                get_current_stream=lambda device: 0,
                get_current_target=partial(GPUTarget, "cuda", arch, 32),
            )
            triton.runtime.driver.set_active(driver)
            binary = kernel.warmup(*arguments, grid=grid, **constants)
            assert binary.asm["cubin"] and f".target sm_{arch}" in binary.asm["ptx"]
            facts = {"shared": binary.metadata.shared, "tensor_cores": "mma" in binary.asm["ptx"]}
            dtype = str(arguments[0].dtype).removeprefix("torch.")
            variants.append({"kernel": kernel.__name__, "arch": arch, "type": dtype, **facts})

    defined = []
    for found in pkgutil.iter_modules(triton_kernels.__path__):
        module = import_module(f"{triton_kernels.__name__}.{found.name}")
        defined += [k for k, v in vars(module).items() if isinstance(v, triton.JITFunction)]
        if found.name != "launch":
            module.launch = compile_instead

    ops, grid = get_backend("triton"), torch.cartesian_prod(*[torch.arange(3)] * 3)
    level = level_of(grid)
    ops.encode(grid, 2, "z"), ops.encode(grid, 2, "hilbert-trans")
    ops.look_up(level.neighbours[3], level.siblings, torch.zeros(8, 125, dtype=torch.long), 27)
    # The largest tiles in each type, and a stem's smallest.
    shapes = [(dtype, 128, 128, 3) for dtype in (torch.float32, torch.float16, torch.bfloat16)]
    for dtype, inputs, outputs, size in [*shapes, (torch.float16, 6, 32, 5)]:
        x = torch.ones(27, inputs, dtype=dtype, requires_grad=size == 3)
        weight = torch.ones(outputs, size, size, size, inputs, requires_grad=True)
        out = ops.conv(x, weight, None, level)
        (ops.max_pool(out, level) if size == 3 else out).sum().backward()
    return defined, variants


if __name__ == "__main__":
    print(json.dumps(compile_all()))
