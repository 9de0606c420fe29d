import pickle
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

from tests.seeded_teachers import WORDS, save_image_text_model
from uga_mm.errors import UserError
from uga_mm.io.cache import digest
from uga_mm.models.teachers.image_text import ImageTextModel
from uga_mm.models.teachers.view import ViewTeacher
from uga_mm.models.teachers.view.cameras import Camera, choose_targets, look_at
from uga_mm.models.teachers.view.image_encoder import ImageEncoder, patch_coverage
from uga_mm.models.teachers.view.rendering import EMPTY, render
from uga_mm.models.teachers.view.segments import segment
from uga_mm.models.teachers.view.surface import Surface, fit_surface
from uga_mm.registry import TEACHERS
from uga_mm.structures import ClassSplit, Scene

WIDTH = 16
CLASSES = ClassSplit.of({"base": ["wall", "floor"], "novel": ["board"]})
RED, BLUE, GREY = (200, 0, 0), (0, 0, 200), (150, 150, 150)
# At the origin, looking along +y with z up.
CAMERA = Camera(np.zeros(3), np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), focal=1.0, near=0.5)


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    return save_image_text_model(folder, "Siglip")


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UGA_CACHE", str(tmp_path / "cache"))


def sheet(corner, along, up, color, step=0.04):
    """A rectangle of points, facing ``along`` × ``up``."""
    s, t = np.meshgrid(
        *(np.arange(step / 2, n, step) / n for n in map(np.linalg.norm, (along, up)))
    )
    coord = corner + np.outer(s, along) + np.outer(t, up)
    normal = np.cross(along, up) / np.linalg.norm(np.cross(along, up))
    return np.hstack([coord, np.tile([*color, *normal], (len(coord), 1))])


def scene_of(*sheets):
    return Scene(*np.hsplit(np.vstack(sheets).astype(np.float32), 3))


def discs_of(rows, radius):
    coord, color, normal = np.hsplit(np.array(rows, float), 3)
    return Surface(coord, color, normal, np.full(len(rows), radius), np.zeros((len(rows), 1), int))


WALL = sheet((0, 2, 0), (2, 0, 0), (0, 0, 2), GREY)
FLOOR = sheet((0, 0, 0), (2, 0, 0), (0, 2, 0), GREY)
ROOM = scene_of(WALL, FLOOR, sheet((0.5, 1.9, 1), (1, 0, 0), (0, 0, 0.6), RED))


def test_a_disc_lands_where_a_pinhole_camera_puts_it():
    # 0.5 m right and 0.25 m up at 2 m, with a focal length of 64 pixels: 16 right and 8 up.
    surface = discs_of([[0.5, 2, 0.25, *RED, 0, -1, 0]], radius=0.25)
    image, shown = render(surface, np.arange(1), CAMERA, 64)
    rows, columns = np.nonzero(shown == 0)
    assert (rows.mean(), columns.mean()) == (31.5 - 8, 31.5 + 16)
    assert len(rows) == pytest.approx(np.pi * 8**2, rel=0.05)
    assert image[24, 48] == pytest.approx(RED, abs=1)
    assert shown[0, 0] == EMPTY


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_the_nearest_disc_beyond_the_near_plane_hides_the_others(order):
    layers = [(0.4, GREY), (1, RED), (2, BLUE)]
    surface = discs_of([[0, y, 0, *color, 0, -1, 0] for y, color in layers], radius=0.2)
    image, shown = render(surface, np.array(order), CAMERA, 32)
    assert set(shown.ravel()) == {EMPTY, 1}
    assert image[16, 16] == pytest.approx(RED, abs=1)


def test_a_sparse_wall_renders_without_holes():
    wall = sheet((0, 0, 0), (3, 0, 0), (0, 0, 3), GREY, step=0.02)
    wall = wall[np.random.default_rng(0).random(len(wall)) < 0.2]
    surface, _ = fit_surface(scene_of(wall), 0.02)
    camera = look_at(np.array([1.5, 0, 1.5]), np.array([0, -1, 0]), np.array([1.5, -2, 1.5]), 2.0)
    _, shown = render(surface, np.arange(len(surface.coord)), camera, 128)
    assert (shown != EMPTY).mean() > 0.999


def test_a_camera_is_upright_in_front_of_its_target_and_spans_the_width():
    camera = look_at(np.array([0, 3, 1.5]), np.array([0, -1, 0]), np.array([0, 0, 1.5]), 2.0)
    np.testing.assert_allclose(camera.eye, [0, 1, 1.5], atol=1e-9)
    np.testing.assert_allclose(camera.axes, CAMERA.axes, atol=1e-9)
    above_floor = look_at(np.zeros(3), np.array([0, 0, 1]), np.array([0, 0, 1.5]), 2.0)
    assert above_floor.eye[2] > 0
    np.testing.assert_allclose(above_floor.axes @ above_floor.axes.T, np.eye(3), atol=1e-9)


def test_targets_are_the_largest_segments_that_lie_apart():
    centre = np.outer([0, 0.5, 2, 5], [1, 0, 0])
    assert choose_targets(centre, np.array([1, 3, 2, 0.001]), spacing=1.0) == [1, 2]


@pytest.mark.parametrize(
    "other",
    [
        sheet((0, -0.6, 0), (0.6, 0, 0), (0, 0.6, 0), GREY),
        sheet((0.6, 0, 0), (0.6, 0, 0), (0, 0, 0.6), RED),
        sheet((0.6, 0.05, 0), (0.6, 0, 0), (0, 0, 0.6), GREY),
    ],
    ids=["corner", "colour", "step"],
)
def test_two_touching_planes_become_two_segments(other):
    wall = sheet((0, 0, 0), (0.6, 0, 0), (0, 0, 0.6), GREY)
    surface, disc_of_point = fit_surface(scene_of(wall, other), 0.02)
    first, second = np.split(segment(surface, 0.1)[disc_of_point], [len(wall)])
    assert len(set(first)) == len(set(second)) == 1
    assert first[0] != second[0]


def test_patch_coverage_counts_pixels():
    image = np.array([[7, 7, 7, 2], [7, 7, 2, 2], [EMPTY] * 4, [2, EMPTY, EMPTY, EMPTY]])
    visible, pixels = patch_coverage(image, 2)
    assert visible.tolist() == [2, 7]
    assert pixels.tolist() == [[0, 3, 1, 0], [4, 1, 0, 0]]


def test_the_split_tower_is_the_models_own(siglip):
    images = np.random.default_rng(0).uniform(0, 255, (2, 32, 32, 3)).astype(np.float32)
    tower = ImageTextModel(siglip).load().vision_model
    tokens = tower(torch.from_numpy(images / 255 - 0.5).permute(0, 3, 1, 2) / 0.5).last_hidden_state
    encoder = ImageEncoder(ImageTextModel(siglip), torch.float32)
    torch.testing.assert_close(encoder.patch_tokens(images), tokens, atol=1e-2, rtol=0)
    uniform_images = tokens[:, :1].expand_as(tokens)
    expected = F.normalize(tower.head(uniform_images), dim=1)
    torch.testing.assert_close(encoder.to_text_space(tokens[:, 0]), expected)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_encoding_is_compact_repeatable_and_draws_no_global_random_numbers(siglip, precision):
    def random_state():
        return torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    before = random_state()
    config = dict(type="ViewTeacher", model=siglip, precision=precision)
    code = TEACHERS.build(config).encode(ROOM)
    assert digest(code) == digest(TEACHERS.build(config).encode(ROOM))
    assert random_state() == before
    assert (code["table"].dtype, code["index"].dtype) == (torch.float16, torch.int32)
    assert len(code["index"]) == len(ROOM) > 100 * len(code["table"])


def test_features_tell_a_red_board_from_a_grey_room(siglip):
    teacher = ViewTeacher(siglip)
    features = teacher.decode(teacher.encode(ROOM))
    per_point = features.table[features.index]
    torch.testing.assert_close(per_point.norm(dim=1), torch.ones(len(ROOM)))
    cosine = per_point @ per_point[-1]
    assert cosine[len(WALL) + len(FLOOR) :].min() > cosine[: len(WALL) + len(FLOOR)].max()


def test_decoding_subtracts_the_mean_by_area_and_leaves_unseen_segments_at_zero():
    table, area = torch.tensor([[1, 0], [0, 1], [0, 0]]).half(), torch.tensor([3.0, 1, 9])
    features = ViewTeacher().decode({"table": table, "area": area, "index": torch.arange(3)})
    torch.testing.assert_close(features.table, torch.tensor([[1, -1], [-1, 1], [0, 0]]) / 2**0.5)


@pytest.mark.parametrize(
    "rows",
    [
        WALL[:1],
        WALL[[0] * 50],
        WALL[:30],
        WALL * [1, 1, 1, 0, 0, 0, 0, 0, 0],
        WALL[::500] * [1e5, 1e5, 1e5, 1, 1, 1, 1, 1, 1],
    ],
    ids=["one point", "one place", "a line", "no colour or normals", "far apart"],
)
def test_degenerate_scenes_get_finite_features(siglip, rows):
    teacher = ViewTeacher(siglip)
    features = teacher.decode(teacher.encode(scene_of(rows)))
    assert features.table[features.index].shape == (len(rows), WIDTH)
    assert features.table.isfinite().all()


def test_identity_follows_weights_and_encoding_settings_alone(siglip, tmp_path):
    def identity(model=siglip, **settings):
        return digest(ViewTeacher(model, **settings).identity())

    assert identity() == identity(shutil.copytree(siglip, tmp_path / "copy"))
    assert identity() == identity(prompts={"board": "whiteboard"}, temperature=3)
    retrained = save_image_text_model(tmp_path / "retrained", "Siglip", seed=1)
    variants = [
        identity(),
        identity(retrained),
        identity(precision="bfloat16"),
        identity(voxel_size=0.05),
        identity(coarseness=1),
        identity(view_widths=[2]),
        identity(view_spacing=2),
    ]
    assert len(set(variants)) == len(variants)


def test_prompts_stand_in_for_class_names(siglip):
    renamed = ClassSplit.of({"base": ["wall", "floor"], "novel": ["whiteboard"]})
    no_support = torch.zeros(3, WIDTH)
    prompted = ViewTeacher(siglip, prompts={"board": "whiteboard"})
    vectors = prompted.class_embeddings(CLASSES, no_support)
    torch.testing.assert_close(vectors, ViewTeacher(siglip).class_embeddings(renamed, no_support))
    assert not torch.allclose(vectors, ViewTeacher(siglip).class_embeddings(CLASSES, no_support))
    with pytest.raises(UserError, match="prompts names"):
        prompted.class_embeddings(renamed, no_support)


def test_clip_embeds_text_as_it_does_unpadded_but_cannot_be_the_view_teacher(tmp_path):
    clip = save_image_text_model(tmp_path / "clip", "CLIP")
    model = ImageTextModel(clip)
    unpadded = model.load()(
        torch.tensor([[2, WORDS.index("wall"), 3]]), torch.zeros(1, 3, 32, 32)
    ).text_embeds
    torch.testing.assert_close(model.embed_texts(["a wall"]), unpadded)
    with pytest.raises(UserError, match="needs a SigLIP model"):
        ViewTeacher(clip).encode(ROOM)


def test_missing_pickled_or_damaged_weights_are_user_errors(siglip, tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        ViewTeacher(tmp_path / "absent").identity()
    folder = shutil.copytree(siglip, tmp_path / "copy")
    weights = folder / "model.safetensors"
    tensors = safetensors.torch.load(weights.read_bytes())
    del tensors["logit_bias"]
    safetensors.torch.save_file(tensors, weights, metadata={"format": "pt"})
    with pytest.raises(UserError, match="logit_bias"):
        ViewTeacher(folder).encode(ROOM)
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(UserError, match="damaged"):
        ViewTeacher(folder).encode(ROOM)
    weights.rename(folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="Pickled weights are not read"):
        ViewTeacher(folder).encode(ROOM)


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": "int8"},
        {"voxel_size": 0},
        {"view_widths": []},
        {"templates": ["a photo"]},
        {"prompts": {"board": []}},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(UserError, match=next(iter(settings))[:-1]):
        ViewTeacher(**settings)
