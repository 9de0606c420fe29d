import subprocess
import sys

import pytest

from tests.tiny import UGA
from uga_mm.datasets.transforms import RandomFlip
from uga_mm.models import GFSSegmentor, LovaszLoss

READ = "Config.fromstring('custom_imports = dict(imports=[\"uga_mm\"])', '.py')"
IMPORT = "from mmdet3d import registry"
LOOK_UP = """
for kind, name in [
    ("MODELS", "PTv3"),
    ("MODELS", "GFSVLHead"),
    ("OPTIM_WRAPPERS", "UGOptimWrapper"),
    ("TRANSFORMS", "UBFilterTransform"),
    ("METRICS", "HMIoUMetric"),
]:
    plain, scoped = (getattr(registry, kind).get(key) for key in (name, f"uga_mm.{name}"))
    assert plain is scoped and plain.__module__.startswith("uga_mm."), name
"""


@pytest.mark.parametrize(
    "steps",
    [
        [READ, "import sys; assert 'torch' not in sys.modules", IMPORT],
        [IMPORT, "assert registry.MODELS.get('PTv3') is None", READ],
    ],
)
def test_custom_imports_is_all_it_takes(steps):
    code = "\n".join(["from mmengine import Config", *steps, LOOK_UP])
    subprocess.run([sys.executable, "-c", code], check=True)


def test_names_that_clash_keep_their_meaning():
    from mmdet3d.registry import MODELS, TRANSFORMS

    assert MODELS.get("LovaszLoss").__module__.startswith("mmdet3d.")
    assert TRANSFORMS.get("RandomFlip").__module__.startswith("mmcv.")
    assert MODELS.get("CrossEntropyLoss") is None
    assert MODELS.get("uga_mm.LovaszLoss") is LovaszLoss


def test_our_components_build_their_parts_from_ours(tiny, tmp_path):
    from mmdet3d.registry import DATASETS, MODELS

    cfg = tiny.config(UGA, tmp_path, {"model.decode_head.losses": [{"type": "LovaszLoss"}]})
    model = MODELS.build(cfg.model)
    assert isinstance(model, GFSSegmentor)
    assert any(isinstance(part, LovaszLoss) for part in model.modules())
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    assert any(isinstance(step, RandomFlip) for step in dataset.pipeline.transforms)
