import pytest
import torch

from uga_mm.models import PointPreprocessor


def batch_of(*cells_by_scene):
    """Scenes along x. A point's label is its scene's number, and so is its normal."""
    inputs = {name: [] for name in ("coord", "color", "normal", "grid", "label")}
    for number, cells in enumerate(cells_by_scene):
        grid = torch.tensor([[x, 0, 2] for x in cells])
        fields = (grid.float(), torch.tensor([0, 127.5, 255]).expand(len(grid), 3))
        fields += (torch.full(grid.shape, float(number)), grid, torch.full((len(grid),), number))
        for name, values in zip(inputs, fields, strict=True):
            inputs[name].append(values)
    return {"inputs": inputs}


def test_features_are_scaled_colour_then_normal_then_height():
    batch = PointPreprocessor(["color", "normal", "height"])(batch_of([0], [5]))["inputs"]
    assert batch.feat.tolist() == [[-1, 0, 1, 0, 0, 0, 2], [-1, 0, 1, 1, 1, 1, 2]]


@pytest.mark.parametrize("keep, share_of_second", [("random", 0.5), ("first", 0)])
def test_mix3d_overlays_pairs_and_keeps_one_point_of_a_shared_voxel(keep, share_of_second):
    torch.manual_seed(0)
    data = batch_of(range(300), range(100, 400), range(7))
    batch = PointPreprocessor(mix_prob=1, mix_keep=keep)(data, training=True)["inputs"]
    assert batch.sizes == (400, 7) and batch.label[400:].tolist() == [2] * 7
    assert torch.equal(batch.feat[:, 3].long(), batch.label)
    assert torch.equal(batch.coord.long(), batch.grid)
    cells, order = batch.grid[:400, 0].sort()
    label = batch.label[order].float()
    assert cells.tolist() == list(range(400)) and not label[:100].any() and label[300:].all()
    assert float(label[100:300].mean()) == pytest.approx(share_of_second, abs=0.1)


def test_mix3d_has_its_probability_in_training_alone():
    torch.manual_seed(0)
    preprocess = PointPreprocessor(mix_prob=0.8)
    for training, expected in ((True, 160), (False, 0)):
        sizes = [preprocess(batch_of([0], [1]), training)["inputs"].sizes for _ in range(200)]
        assert sizes.count((2,)) == pytest.approx(expected, rel=0.1)
