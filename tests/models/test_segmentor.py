from collections import defaultdict

import pytest
import torch

from tests.devices import DEVICES
from uga_mm.apis import init_model
from uga_mm.structures import PointBatch


@pytest.fixture
def model(tiny):
    return init_model(None, tiny.phase1).requires_grad_(False)


@pytest.fixture
def scene():
    torch.manual_seed(0)
    return {
        "coord": torch.rand(300, 3) * torch.tensor([2, 1.5, 0.5]) - torch.tensor([1, 0.75, 0]),
        "color": 255 * torch.rand(300, 3),
        "normal": torch.nn.functional.normalize(torch.randn(300, 3), dim=1),
    }


def collate(*scenes):
    return {"inputs": {name: [scene[name] for scene in scenes] for name in scenes[0]}}


def points_by_voxel(coord, size):
    grid = (coord.double() / size).floor().long()
    members = defaultdict(list)
    for point, cell in enumerate((grid - grid.amin(0)).tolist()):
        members[tuple(cell)].append(point)
    return members


def naive(model, scene, voting):
    """Each pass is a batch of its own, through the training path."""
    batch = model.data_preprocessor(collate(scene))["inputs"]
    members = points_by_voxel(batch.coord, model.voxel_size)
    votes = torch.zeros(len(batch.coord), len(model.class_names))
    for number in range(max(map(len, members.values())) if voting else 1):
        rows = [points[number % len(points)] for points in members.values()]
        grid = torch.tensor(list(members))
        output = model(PointBatch((len(rows),), batch.coord[rows], batch.feat[rows], grid))
        for row, points, logits in zip(rows, members.values(), output, strict=True):
            votes[row if voting else points] += logits.softmax(0)
    return votes / votes.sum(1, keepdim=True)


def assert_predicts(sample, probabilities):
    confidence, label = probabilities.max(1)
    torch.testing.assert_close(sample.pred_pts_seg.confidence.cpu(), confidence, atol=1e-3, rtol=0)
    assert torch.equal(sample.pred_pts_seg.pts_semantic_mask.cpu(), label)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("voting", [True, False])
def test_voting_and_the_single_pass_match_a_naive_loop(model, scene, voting, device):
    model.voting = voting
    lone_point = {name: values[:1] for name, values in scene.items()}
    expected = [naive(model, part, voting) for part in (lone_point, scene)]
    samples = model.to(device).test_step(collate(lone_point, scene))
    for sample, probabilities in zip(samples, expected, strict=True):
        assert_predicts(sample, probabilities)


def test_validation_takes_a_single_pass(model, scene):
    assert_predicts(model.val_step(collate(scene))[0], naive(model, scene, voting=False))


def test_thinning_votes_on_one_point_of_each_fine_voxel_and_carries_it_back(model, scene):
    model.thinning = 0.125
    groups = points_by_voxel(scene["coord"], 0.125)
    # Passes take a voxel's points in the order that thinning leaves them in: x, then y, then z.
    groups = [groups[cell] for cell in sorted(groups)]
    thinned = {name: values[[group[0] for group in groups]] for name, values in scene.items()}
    expected = torch.empty(300, 5)
    for group, probabilities in zip(groups, naive(model, thinned, voting=True), strict=True):
        expected[group] = probabilities
    assert len(groups) < 300
    assert_predicts(model.test_step(collate(scene))[0], expected)


def test_turns_average_the_scene_turned_with_its_normals(model, scene):
    model.turns, model.voting = 4, False
    total, turned = 0, scene
    for _ in range(4):
        total += naive(model, turned, voting=False)
        quarter = {
            k: turned[k][:, [1, 0, 2]] * torch.tensor([-1, 1, 1]) for k in ("coord", "normal")
        }
        turned = {**turned, **quarter}
    assert_predicts(model.test_step(collate(scene))[0], total / 4)


@pytest.mark.parametrize("shuffle", [False, True])
def test_testing_is_random_only_when_the_published_shuffling_is_asked_for(model, scene, shuffle):
    model.backbone.shuffle_in_test, model.voting = shuffle, False
    runs = [model.test_step(collate(scene))[0].pred_pts_seg.confidence for _ in range(4)]
    assert bool(torch.stack(runs).diff(dim=0).abs().max() > 1e-4) == shuffle
