import numpy as np
import pytest
from scipy.spatial import cKDTree

from uga_mm.io.layouts import open_scenes
from uga_mm.preparation.synthetic import create_synthetic, generate_room
from uga_mm.preparation.synthetic.layout import FloorPlan, Piece
from uga_mm.preparation.synthetic.scanner import scan
from uga_mm.preparation.synthetic.solids import Shape, Solid
from uga_mm.structures import ClassSplit

CLASSES = ClassSplit.of("synthetic")


def solid(shape, centre, half, yaw=0.0):
    return Solid(shape, np.array(centre, float), np.array(half, float), np.zeros(3), yaw)


@pytest.fixture(scope="module")
def rooms():
    return [generate_room(seed) for seed in range(24)]


def test_each_novel_class_is_in_most_rooms_but_not_all(rooms):
    for name in CLASSES.novel:
        counts = np.array([(labels == CLASSES.stored.index(name)).sum() for _, labels in rooms])
        assert (counts > 100).mean() > 0.5, name
        assert (counts == 0).any(), name
    assert any((labels == -1).any() for _, labels in rooms)


def test_colour_alone_does_not_separate_the_classes(rooms):
    def labelled(part):
        color = np.concatenate([scene.color[::10] for scene, _ in part])
        labels = np.concatenate([labels[::10] for _, labels in part])
        return color[labels >= 0], labels[labels >= 0]

    (known_color, known_labels), (color, truth) = labelled(rooms[:16]), labelled(rooms[16:])
    votes = known_labels[cKDTree(known_color).query(color, 15)[1]]
    classes = np.arange(len(CLASSES.stored))
    guess = (votes[..., None] == classes).sum(1).argmax(1)
    iou = np.array(
        [((guess == c) & (truth == c)).sum() / ((guess == c) | (truth == c)).sum() for c in classes]
    )
    assert iou.mean() < 0.25
    assert iou[len(CLASSES.base) :].mean() < 0.25


def test_a_room_has_the_asked_points_and_size_and_repeats():
    scene, labels = generate_room(1, points=5_000, size=(8, 3))
    assert len(scene) == len(labels) == 5_000
    assert np.hypot(*scene.coord[:, :2].T).max() == pytest.approx(np.hypot(4, 1.5), abs=0.15)
    np.testing.assert_allclose(np.linalg.norm(scene.normal, axis=1), 1, atol=1e-5)
    assert scene.normal[labels == CLASSES.stored.index("floor"), 2].min() > 0.9
    np.testing.assert_array_equal(scene.coord, generate_room(1, 5_000, (8, 3))[0].coord)


@pytest.mark.parametrize(
    ("shape", "half", "area"),
    [
        (Shape.BOX, (1, 0.5, 0.1), 5.2),
        (Shape.CYLINDER, (0.5, 0.5, 1), 2.5 * np.pi),
        (Shape.ELLIPSOID, (0.5, 0.5, 1), 5.3696),
    ],
)
def test_surfaces_are_sampled_at_the_asked_density(shape, half, area):
    points, _ = solid(shape, (0, 0, 0), half).sample(np.random.default_rng(0), 5_000)
    assert len(points) / 5_000 == pytest.approx(area, rel=0.02)


@pytest.mark.parametrize("shape", list(Shape))
def test_solids_stop_only_rays_that_reach_them(shape):
    bar = solid(shape, (2, 2, 0), (1, 0.1, 0.1), yaw=-np.pi / 4)  # across the diagonal
    rays = np.array([[4, 4, 0], [5, 3, 0], [1, 1, 0], [-4, -4, 0], [4, 4, 1], [4, 1, 0]], float)
    assert bar.blocks(np.zeros(3), rays).tolist() == [True, True, False, False, False, False]


def test_a_board_casts_a_shadow_on_the_floor():
    rng = np.random.default_rng(0)
    plan = FloorPlan(rng, np.array([4.0, 4.0]))
    plan.pieces[1:] = [Piece("table", [solid(Shape.BOX, (0, 0, 1), (0.5, 0.5, 0.001))])]
    plan.scanners = [np.array([0, 0, 2.0])]
    points, piece = scan(plan, rng, 500)
    assert np.abs(points[piece == 0, :2]).max(1).min() == pytest.approx(1, abs=0.01)
    assert (points[piece == 1, 8] == 1).all()  # its underside is not seen


def test_a_data_set_can_grow(tmp_path):
    create_synthetic(tmp_path, train=1, val=1, points=500)
    create_synthetic(tmp_path, train=2, val=1, points=500)
    scenes = open_scenes(tmp_path, CLASSES)
    names = scenes.names("train") + scenes.names("val")
    assert names == ["train/room_000", "train/room_001", "val/room_000"]
    assert len({scenes.read(name).coord.tobytes() for name in names}) == 3
