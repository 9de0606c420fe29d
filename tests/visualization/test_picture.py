import numpy as np
import pytest
from matplotlib.image import imread

from uga_mm.visualization.cutaway import cut_away, face_viewer
from uga_mm.visualization.palette import IGNORED_COLOR, palette
from uga_mm.visualization.picture import save_picture
from uga_mm.visualization.raster import Raster

FLOOR, CEILING, TABLE = 0, 1, 6


def closed_room():
    """Floor, ceiling, four walls and a table top of a 5 x 4 x 3 m room, labelled 0 to 6."""
    corners = [
        ((0, 0, 0), (5, 4, 0)),
        ((0, 0, 3), (5, 4, 3)),
        ((0, 0, 0), (5, 0, 3)),
        ((0, 4, 0), (5, 4, 3)),
        ((0, 0, 0), (0, 4, 3)),
        ((5, 0, 0), (5, 4, 3)),
        ((2, 1, 0.7), (3, 3, 0.7)),
    ]
    rng = np.random.default_rng(0)
    coord = np.concatenate([rng.uniform(low, high, (4000, 3)) for low, high in corners])
    return coord, np.arange(7).repeat(4000)


def test_palette_is_distinct_stable_and_never_grey():
    colors = palette(500)
    assert len(np.unique(colors, axis=0)) == 500
    assert np.ptp(colors, axis=1).min() > 30
    np.testing.assert_array_equal(palette(25), colors[:25])
    assert palette(0).shape == (0, 3)


@pytest.mark.parametrize("yaw", [0, 1.0])
def test_the_ceiling_and_two_walls_are_cut_away(yaw):
    coord, labels = closed_room()
    cos, sin = np.cos(yaw), np.sin(yaw)
    kept = cut_away(face_viewer(coord @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] + 6e6))
    share = np.bincount(labels, kept) / 4000
    assert share[[FLOOR, CEILING, TABLE]].tolist() == [1, 0, 1]
    walls = np.sort(share[2:6])
    assert walls[1] < 0.15
    assert walls[2] > 0.8


def test_a_landscape_stays_whole():
    assert cut_away(closed_room()[0] * 10).all()


def test_the_nearer_point_hides_the_farther():
    sin, cos = np.sin(np.radians(48)), np.cos(np.radians(48))
    coord = np.array([[0, -cos, sin], [0, 0, 0], [3, 0, 0]])
    pixels = Raster(coord, 100).paint(255 * np.eye(3)).reshape(-1, 3)
    drawn = pixels[pixels.min(1) == 0]
    assert set(drawn.argmax(1)) == {0, 2}


def test_a_picture_shows_the_inside_and_takes_any_name(tmp_path):
    coord, labels = closed_room()
    labels[labels == FLOOR] = -1
    coord[0] = np.nan
    names = ["floor", "ceiling", "$\\oops$", "_wall", "a", "b", "table"]
    save_picture(tmp_path / "new/room.png", coord, {"$x^$": labels}, names)
    pixels = (imread(tmp_path / "new/room.png")[..., :3] * 255).reshape(-1, 3)

    def share(color):
        return (np.abs(pixels - color).max(1) < 8).mean()

    assert share(IGNORED_COLOR) > 0.05
    assert share(palette(7)[TABLE]) > 0.002
    assert share(palette(7)[CEILING]) == 0


@pytest.mark.parametrize("coord", [[[1, 2, 3]], [[0, 0, 0], [0, 0, 2]], [[0, 0, 2], [9, 0, 0]]])
def test_degenerate_scenes_are_drawn(tmp_path, coord):
    coord = np.array(coord, float)
    save_picture(tmp_path / "a.png", coord, {}, [], color=np.zeros_like(coord))
    assert imread(tmp_path / "a.png").min() == 0


def test_labels_must_fit(tmp_path):
    with pytest.raises(ValueError, match="from -1 to 0"):
        save_picture(tmp_path / "a.png", np.zeros((1, 3)), {"truth": np.array([1])}, ["wall"])
