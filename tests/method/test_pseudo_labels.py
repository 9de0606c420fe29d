from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
import scipy.stats
import torch

from tests.devices import DEVICES
from tests.reference import vectors
from uga_mm.datasets.transforms import InfillTransform, SelectionTransform, UBFilterTransform
from uga_mm.errors import UserError
from uga_mm.method.features import PointFeatures
from uga_mm.method.pseudo_labels import filter_uncertain, infill, merge, predict
from uga_mm.method.uncertainty import MEASURES

DEFINITIONS = {
    "entropy": lambda p: scipy.stats.entropy(p, axis=1),
    "margin": lambda p: 1 - np.diff(np.sort(p)[:, -2:])[:, 0],
    "max": lambda p: 1 - p.max(1),
}


@pytest.mark.parametrize("device", DEVICES)
def test_selection_infilling_and_merging_match_the_published_gfs_vl(device):
    data = {name: value.to(device) for name, value in vectors("pseudo_labels").items()}
    num_base = int(data["num_base"])
    teacher = SimpleNamespace(
        select_threshold=float(data["select_threshold"]),
        infill_threshold=float(data["infill_threshold"]),
    )
    for rows in torch.arange(len(data["label"])).split(data["sizes"].tolist()):
        features = PointFeatures.dense(data["feature"][rows].float())
        label = data["label"][rows].long()
        results = {
            "teacher": teacher,
            "features": features,
            "support_prototypes": data["support_prototypes"],
            "pseudo": predict(features, features.table @ data["text"].T, num_base),
            "labelled": label >= 0,
            "pasted": data["pasted"][rows],
        }
        results = InfillTransform()(SelectionTransform()(results))
        selected = merge(torch.full_like(label, -1), results["pseudo"], num_base)
        assert selected.tolist() == data["after_selection"][rows].tolist()
        assert merge(label, results["infilled"], num_base).tolist() == data["target"][rows].tolist()


@pytest.mark.parametrize("interpolation", ["linear", "nearest", "higher"])
@pytest.mark.parametrize("quantile", [0, 0.1, 0.37, 1])
@pytest.mark.parametrize("measure", DEFINITIONS)
def test_ub_filter_keeps_what_lies_within_numpys_quantile(measure, quantile, interpolation):
    rng = np.random.default_rng(0)
    scores, index = rng.normal(size=(300, 6)), rng.integers(300, size=500)  # shared rows tie
    pseudo = (scores.argmax(1) - 2).clip(-1)[index]
    uncertainty = DEFINITIONS[measure](scipy.special.softmax(scores / 0.5, axis=1))[index]
    expected = pseudo.copy()
    for own in (pseudo == novel for novel in range(4)):
        limit = np.quantile(uncertainty[own], quantile, method=interpolation)
        expected[own & (uncertainty > limit)] = -1

    results = UBFilterTransform(measure, quantile, interpolation)(
        {
            "teacher": SimpleNamespace(temperature=0.5),
            "features": PointFeatures(torch.zeros(300, 1), torch.from_numpy(index)),
            "row_scores": torch.from_numpy(scores).float(),
            "pseudo": torch.from_numpy(pseudo),
        }
    )
    assert results["pseudo"].tolist() == expected.tolist()


@pytest.mark.parametrize("measure", DEFINITIONS)
def test_uncertainty_is_float32_whatever_the_scores_are(measure):
    scores = (0.05 * torch.randn(50, 30, generator=torch.Generator().manual_seed(0))).half()
    expected = DEFINITIONS[measure](scipy.special.softmax(scores.double().numpy(), axis=1))
    np.testing.assert_allclose(MEASURES[measure](scores), expected, atol=2e-6)


def test_ub_filter_on_a_whole_rank_a_lone_point_and_no_novel_point():
    kept = filter_uncertain(torch.zeros(101, dtype=torch.long), torch.arange(101.0), 0.29)
    assert (kept == 0).sum() == 30  # though 0.29 * 100 < 29 in floating point
    assert filter_uncertain(torch.tensor([-1, 2]), torch.tensor([0.0, 9]), 0.1).tolist() == [-1, 2]
    assert filter_uncertain(torch.tensor([-1, -1]), torch.rand(2), 0.1).tolist() == [-1, -1]


@pytest.mark.parametrize("bad", [{"measure": "var"}, {"quantile": 10}, {"interpolation": "cubic"}])
def test_ub_filter_refuses_bad_settings(bad):
    with pytest.raises(UserError, match=next(iter(bad))):
        UBFilterTransform(**bad)


def test_points_that_the_teacher_has_no_opinion_on_get_no_label():
    features = PointFeatures(torch.tensor([[0.0, 0], [0, 2]]), torch.tensor([0, 1, 0]))
    pseudo = predict(features, features.table @ torch.eye(2), num_base=1)
    nowhere = torch.zeros(3, dtype=torch.bool)
    filled = infill(features, pseudo, nowhere, nowhere, torch.tensor([[0.0, 1]]), 0.5)
    assert filled.tolist() == [-1, 0, -1]


def test_a_table_of_rows_sums_like_the_dense_matrix():
    torch.manual_seed(0)
    table, index, label = torch.randn(7, 4), torch.randint(7, (60,)), torch.randint(-1, 3, (60,))
    sums, counts = PointFeatures(table, index).class_sums(label, 4)
    for number in range(4):
        torch.testing.assert_close(sums[number], table[index][label == number].sum(0))
        assert counts[number] == (label == number).sum()
