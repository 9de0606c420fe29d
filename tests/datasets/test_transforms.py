import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import convolve
from scipy.spatial import KDTree

from uga_mm.datasets import transforms as T
from uga_mm.datasets.transforms.base import gaussian_noise
from uga_mm.errors import UserError


def sample(seed=0, points=500):
    """The same points for any seed; each one's label is its row."""
    rng = np.random.default_rng(99)
    normal = rng.normal(size=(points, 3))
    return {
        "coord": rng.uniform((1, -4, 2), (3, -1, 3), (points, 3)).astype(np.float32),
        "color": rng.uniform(80, 170, (points, 3)).astype(np.float32),
        "normal": (normal / np.linalg.norm(normal, axis=1, keepdims=True)).astype(np.float32),
        "label": np.arange(points),
        "voxel_size": 0.4,
        "rng": np.random.default_rng(seed),
    }


BEFORE = sample()


def outcomes(transform, runs=100):
    results = [transform(sample(seed)) for seed in range(runs)]
    for field in ("coord", "color", "normal"):
        assert results[0][field].dtype == np.float32
    return results


def assert_rows_kept_whole(after):
    for field in ("coord", "color", "normal"):
        np.testing.assert_array_equal(after[field], BEFORE[field][after["label"]])


def test_shifting_and_centring():
    coord = np.float32([[1, 2, 3], [5, 4, 7], [2, 2, 4]])
    shifted = T.ShiftToOrigin()({"coord": coord})["coord"]
    assert shifted.tolist() == [[-2, -1, 0], [2, 1, 4], [-1, -1, 1]]
    assert T.CenterXY()({"coord": coord})["coord"].tolist() == [[-2, -1, 3], [2, 1, 7], [-1, -1, 4]]


def test_a_transform_applies_with_its_probability():
    changed = [len(after["label"]) < 500 for after in outcomes(T.RandomDropout(prob=0.2), 400)]
    assert np.mean(changed) == pytest.approx(0.2, abs=0.06)


def test_dropout():
    after = T.RandomDropout(ratio=0.2, prob=1)(sample())
    assert len(set(after["label"])) == len(after["label"]) == 400
    assert_rows_kept_whole(after)


@pytest.mark.parametrize("axis, degrees", [("z", 180), ("x", 180 / 64), ("y", 180 / 64)])
def test_rotation_turns_points_and_normals_alike(axis, degrees):
    fixed = "xyz".index(axis)

    def plane(vectors):
        return np.delete(vectors, fixed, 1) @ np.array([1, 1j])

    angles = []
    for after in outcomes(T.RandomRotate(axis, degrees, prob=1)):
        angles.append(np.angle(plane(after["coord"])[0] / plane(BEFORE["coord"])[0]))
        for field in ("coord", "normal"):
            turned = plane(BEFORE[field]) * np.exp(1j * angles[-1])
            np.testing.assert_allclose(plane(after[field]), turned, atol=1e-5)
            np.testing.assert_allclose(after[field][:, fixed], BEFORE[field][:, fixed], atol=1e-5)
    assert np.degrees([min(angles), max(angles)]) == pytest.approx([-degrees, degrees], rel=0.1)


@pytest.mark.parametrize("axis, signs", [("x", [-1, 1, 1]), ("y", [1, -1, 1])])
def test_flip(axis, signs):
    after = T.RandomFlip(axis, prob=1)(sample())
    for field in ("coord", "normal"):
        np.testing.assert_array_equal(after[field], BEFORE[field] * signs)


def test_scale_is_one_factor_within_its_range():
    factors = np.array([after["coord"] / BEFORE["coord"] for after in outcomes(T.RandomScale())])
    assert factors.std((1, 2)).max() < 1e-5
    assert [factors.min(), factors.max()] == pytest.approx([0.9, 1.1], abs=0.01)


def test_jitter():
    noise = outcomes(T.RandomJitter(), 1)[0]["coord"] - BEFORE["coord"]
    assert noise.std() == pytest.approx(0.005, rel=0.1)
    noise = T.RandomJitter(sigma=1)(sample())["coord"] - BEFORE["coord"]
    assert np.abs(noise).max() == pytest.approx(0.02, abs=1e-6)


def test_elastic_distortion_is_blurred_noise_sampled_trilinearly():
    rng, coord = np.random.default_rng(0), BEFORE["coord"].astype(float)
    rng.random()  # whether to apply it
    for cell, magnitude in ((0.2, 0.4), (0.8, 1.6)):
        nodes = (np.ptp(coord, axis=0) // cell).astype(int) + 3
        noise = gaussian_noise((*nodes, 3), 1, rng)
        for _ in range(2):
            noise = convolve(noise, np.full((3, 3, 3, 1), 1 / 27), mode="constant")
        axes = [
            low + cell * np.arange(-1, n - 1) for low, n in zip(coord.min(0), nodes, strict=True)
        ]
        coord = coord + magnitude * RegularGridInterpolator(axes, noise)(coord)
    np.testing.assert_allclose(
        outcomes(T.ElasticDistortion(prob=1), 1)[0]["coord"], coord, atol=1e-4
    )


def test_auto_contrast_blends_with_the_stretch_and_leaves_a_flat_channel():
    color = np.float32([[100, 0, 7], [150, 51, 7], [200, 255, 7]])
    stretched = np.float32([[0, 0, 7], [127.5, 51, 7], [255, 255, 7]])
    after = T.RandomAutoContrast(prob=1)({"color": color, "rng": np.random.default_rng(0)})["color"]
    blend = 1 - after[0, 0] / 100
    assert 0 < blend < 1
    np.testing.assert_allclose(after, (1 - blend) * color + blend * stretched, atol=1e-4)


def test_colour_shift_and_noise():
    shifts = np.array([a["color"] - BEFORE["color"] for a in outcomes(T.RandomColorShift(prob=1))])
    assert shifts.std(1).max() < 1e-3
    assert [shifts.min(), shifts.max()] == pytest.approx([-12.75, 12.75], abs=0.4)
    noise = outcomes(T.RandomColorNoise(prob=1), 1)[0]["color"] - BEFORE["color"]
    assert noise.std(0) == pytest.approx([12.75] * 3, rel=0.1)
    for strong in (T.RandomColorShift(ratio=9, prob=1), T.RandomColorNoise(ratio=9, prob=1)):
        colors = np.array([after["color"] for after in outcomes(strong, 5)])
        assert (colors.min(), colors.max()) == (0, 255)


def test_grid_sampling_keeps_one_point_of_each_voxel_and_can_keep_any():
    grid = np.floor(BEFORE["coord"] / 0.4).astype(int)
    grid -= grid.min(0)
    results = outcomes(T.GridSample())
    assert sorted(results[0]["grid"].tolist()) == np.unique(grid, axis=0).tolist()
    np.testing.assert_array_equal(results[0]["grid"], grid[results[0]["label"]])
    assert_rows_kept_whole(results[0])
    assert len({row for after in results for row in after["label"]}) == 500


def test_sphere_crop_keeps_the_nearest_neighbours_of_a_point():
    after = T.SphereCrop(60)(sample())
    neighbours = KDTree(BEFORE["coord"]).query(BEFORE["coord"], 60)[1]
    assert sorted(after["label"]) in np.sort(neighbours).tolist()
    assert_rows_kept_whole(after)
    assert len(T.SphereCrop(500)(sample())["label"]) == 500


def support_scene(is_object, number):
    """A floor of 8 by 4 m, 5 m up, whose colour is ``number``."""
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 8, 33), np.linspace(0, 4, 17)))
    coord = np.float32([x, y, np.full_like(x, 5)]).T
    mask = is_object(x, y)
    return {
        "coord": coord,
        "color": np.full_like(coord, number),
        "normal": coord.copy(),  # remembers where each point was
        "label": np.where(mask, 1000, -1),
        "mask": mask,
    }


def mixed(is_object, seed=0):
    def draw_shots(count, rng):
        return [support_scene(is_object, number) for number in range(count)]

    scene = {**sample(seed), "pasted": np.zeros(500, bool), "draw_shots": draw_shots}
    after = T.NovelBaseMix()(scene)
    return after, [after["color"][:, 0] == number for number in range(3)]


def test_the_mix_sets_a_column_of_each_shot_against_another_side():
    sides_seen = set()
    for seed in range(8):
        after, pieces = mixed(lambda x, y: (abs(x - 3) <= 0.5) & (abs(y - 2) <= 0.25), seed)
        np.testing.assert_array_equal(after["coord"][~after["pasted"]], BEFORE["coord"])
        assert after["pasted"].sum() == sum(piece.sum() for piece in pieces) == 3 * 17 * 9
        sides = set()
        for piece in pieces:
            coord, origin = after["coord"][piece], after["normal"][piece]
            assert (origin.min(0).tolist(), origin.max(0).tolist()) == ([1, 1, 5], [5, 3, 5])
            assert (coord - origin).std(0).max() < 1e-4
            assert (after["label"][piece] == 1000).sum() == 15
            assert coord[:, 2].min() == pytest.approx(BEFORE["coord"][:, 2].min(), abs=1e-5)
            assert KDTree(BEFORE["coord"][:, :2]).query(coord[:, :2])[0].min() < 1e-5
            gaps = [coord.min(0) - BEFORE["coord"].max(0), BEFORE["coord"].min(0) - coord.max(0)]
            (side,) = np.flatnonzero(np.abs(gaps)[:, :2] < 1e-5)
            sides.add(side)
        assert len(sides) == 3
        sides_seen |= sides
    assert len(sides_seen) == 4


def test_the_mix_finds_a_class_that_lies_in_opposite_corners():
    after, pieces = mixed(lambda x, y: (x + y < 0.6) | (x + y > 11.4))
    assert [(after["label"][piece] == 1000).sum() for piece in pieces] == [6, 6, 6]


def test_the_mix_has_four_sides():
    with pytest.raises(UserError, match="1 to 4"):
        T.NovelBaseMix(pieces=5)
