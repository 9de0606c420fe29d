import math

import numpy as np
import pytest
import scipy.linalg
import torch
import torch.nn.functional as F
from scipy.special import expit

from uga_mm.method.gate import Gate, class_totals, dispersion
from uga_mm.method.subspace import decompose, orthonormal_basis


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("spread", ["cosine", "squared"])
def test_dispersion_is_the_mean_distance_to_the_prototype_over_eligible_classes(spread):
    label = torch.tensor([-3] * 20 + [0] * 40 + [1] * 9 + [3] * 10)  # 1 is too small, 2 absent
    embedding = (torch.randn(len(label), 8) + 1) * torch.rand(len(label), 1)
    expected = []
    for number in (0, 3):
        unit = F.normalize(embedding[label == number], dim=1)
        prototype = unit.mean(0, keepdim=True)
        distances = {
            "cosine": 1 - F.cosine_similarity(unit, prototype),
            "squared": (unit - prototype).square().sum(1),
        }
        expected.append(distances[spread].mean())
    parts = torch.randperm(len(label)).split(30)
    totals = sum(class_totals(embedding[rows], label[rows], 4) for rows in parts)
    assert float(dispersion(totals, 10, spread)) == pytest.approx(np.mean(expected), abs=1e-6)


def test_an_episode_without_an_eligible_class_is_open_and_leaves_no_trace():
    u_raw = float(dispersion(class_totals(torch.randn(9, 4), torch.zeros(9).long(), 2), 10))
    gate = Gate(warmup=0)
    u, s = gate(u_raw)
    assert math.isnan(u) and s == 1 and gate.moments.count == 0


def test_the_gate_ranks_an_episode_among_the_weighted_ones_before_it():
    values = np.random.default_rng(0).uniform(0.1, 0.3, 60)
    gate = Gate()
    outputs = [gate(value) for value in values]
    assert [s for _, s in outputs[:10]] == [1] * 10
    for step in range(10, 60):
        weights = 0.98 ** np.arange(step)[::-1]
        mean = np.average(values[:step], weights=weights)
        deviation = np.sqrt(np.cov(values[:step], aweights=weights, ddof=0))
        u = expit((values[step] - mean) / (deviation + 1e-6))
        assert outputs[step] == pytest.approx((u, expit(5 * (0.5 - u))))


def test_the_gate_without_normalization_and_at_extremes():
    assert Gate(10, 0.2, normalize=False)(0.3) == pytest.approx((0.3, expit(-1)))
    gate = Gate(warmup=1)
    gate(0.9)
    assert gate(0.1) == pytest.approx((0, expit(2.5)))  # 800,000 deviations below the mean


def test_the_basis_spans_the_gradients_without_dependent_or_zero_ones():
    gradients = torch.randn(5, 40) * torch.logspace(-6, 3, 5)[:, None]
    gradients[:, 30:] = 0
    extra = torch.stack([gradients[3] - 0.01 * gradients[4], torch.zeros(40)])
    basis = orthonormal_basis(torch.cat([gradients, extra]))
    assert basis.shape == (5, 40) and not basis[:, 30:].any()
    torch.testing.assert_close(basis @ basis.T, torch.eye(5))

    vector = torch.randn(40)
    span = scipy.linalg.orth(gradients.double().numpy().T)
    parallel, residual = decompose(vector, basis)
    np.testing.assert_allclose(parallel, span @ (span.T @ vector.numpy()), atol=1e-5)
    torch.testing.assert_close(parallel + residual, vector)


def test_with_no_base_gradient_everything_is_residual():
    parallel, residual = decompose(torch.ones(4), orthonormal_basis(torch.zeros(3, 4)))
    assert not parallel.any() and residual.tolist() == [1] * 4
