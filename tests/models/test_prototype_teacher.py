import numpy as np
import scipy.linalg
import torch

from uga_mm.io.cache import digest
from uga_mm.models.teachers.prototype import PrototypeTeacher, local_mean, whiten
from uga_mm.preparation.synthetic import generate_room
from uga_mm.structures import ClassSplit


def test_whitening_is_the_inverse_root_of_the_shrunk_covariance():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) + 3
    covariance = np.cov(rows.T, ddof=0)
    root = scipy.linalg.sqrtm(covariance + 0.1 * covariance.trace() / 5 * np.eye(5))
    expected = (rows - rows.mean(0)) @ np.linalg.inv(root)
    np.testing.assert_allclose(whiten(torch.from_numpy(rows).float(), 0.1), expected, atol=1e-4)


def test_the_local_mean_is_over_the_nearest_points():
    rows = torch.tensor([[1.0], [3], [8]])
    coord = torch.tensor([[0.0, 0, 0], [1, 0, 0], [5, 0, 0]])
    means = [local_mean(rows, coord, count)[:, 0].tolist() for count in (1, 2, 9)]
    assert means == [[1, 3, 8], [2, 2, 5.5], [4, 4, 4]]


def test_every_point_gets_a_unit_feature_and_a_lone_point_no_opinion(tiny):
    teacher = PrototypeTeacher(str(tiny.phase1))
    features = teacher.decode(teacher.encode(generate_room(0, points=500)[0]))
    lengths = features.table[features.index].norm(dim=1)
    torch.testing.assert_close(lengths, torch.ones(500), atol=1e-3, rtol=0)
    assert not teacher.encode(generate_room(0, points=1)[0])["table"].any()


def test_the_identity_has_the_settings_that_shape_the_features_and_no_others(tiny):
    def key(**settings):
        return digest(PrototypeTeacher(str(tiny.phase1), **settings).identity())

    assert key() == key(base_weight=1, infill_threshold=0.1)
    assert len({key(), key(shrinkage=None), key(neighbours=1)}) == 3


def test_base_classes_score_less():
    classes = ClassSplit.of({"base": ["floor"], "novel": ["sofa"]})
    embeddings = PrototypeTeacher().class_embeddings(classes, 3 * torch.eye(2))
    assert embeddings.tolist() == [[0.5, 0], [0, 1]]
