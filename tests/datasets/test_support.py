import errno

import pytest

from tests.scenes import CLASSES, write_scene
from uga_mm.datasets import support as support_module
from uga_mm.datasets.support import Shot, SupportSet
from uga_mm.errors import UserError
from uga_mm.io.scene_folders import SceneFolders

LIST = "support_regis_1_10.txt"


@pytest.fixture
def root(tmp_path):
    for name in "abcdef":
        write_scene(tmp_path / "train" / name, floor=5, sofa=101, lamp=101)
    write_scene(tmp_path / "train/just too few", floor=5, sofa=100, lamp=100)
    write_scene(tmp_path / "train/bare", floor=5)
    write_scene(tmp_path / "val/v", sofa=200, lamp=200)
    return tmp_path


def open_set(root, shots=1, seed=10, order=sorted, **options):
    source = SceneFolders(root, CLASSES)
    return SupportSet.open(source, CLASSES, order(source.names("train")), shots, seed, **options)


def test_a_draw_takes_distinct_scenes_with_more_than_100_points_and_is_stored(root):
    shots = open_set(root, shots=3).shots
    assert [shot.class_name for shot in shots] == ["sofa"] * 3 + ["lamp"] * 3
    assert sorted(shot.scene for shot in shots) == [f"train/{name}" for name in "abcdef"]
    lines = [f"{index}\t{shot.scene}\n" for index, shot in zip("333000", shots, strict=True)]
    assert (root / "support_regis_3_10.txt").read_text() == "".join(lines)


def test_a_draw_depends_on_the_seed_and_not_on_the_listing_order(root):
    assert len({open_set(root, seed=seed).shots for seed in (10, 20, 30, 40, 50)}) > 2
    first = open_set(root).shots
    (root / LIST).unlink()
    assert open_set(root, order=lambda names: names[::-1]).shots == first


def test_scenes_are_reused_only_when_none_is_left_and_it_is_said(root, capsys):
    with pytest.raises(UserError, match=r"'lamp'.*support\.reuse"):
        open_set(root, shots=4, reuse=False)
    support = open_set(root, shots=4)
    assert len({shot.scene for shot in support.shots}) == 6
    assert len(set(support.of_class("lamp"))) == 4
    said = capsys.readouterr().out
    assert "'lamp', so its support reuses" in said and "'sofa'" not in said


def test_a_class_that_no_scene_shows_is_refused(tmp_path):
    write_scene(tmp_path / "train/a", sofa=101, lamp=100)
    with pytest.raises(UserError, match="more than 100 points of 'lamp'"):
        open_set(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        b"3\ttrain/just too few\n0\ttrain/b\n",
        b"\xef\xbb\xbf3\ttrain\\just too few\r\n\r\n0\ttrain\\b",
        b"0  ./train/b/ \n 3 train/just too few\t\n",
    ],
)
def test_an_existing_list_is_used_as_it_is(root, content):
    (root / LIST).write_bytes(content)
    support = open_set(root)
    assert support.shots == (Shot("sofa", "train/just too few"), Shot("lamp", "train/b"))
    assert support.mask(support.shots[0]).nonzero()[0].tolist() == list(range(5, 105))
    assert (root / LIST).read_bytes() == content


@pytest.mark.parametrize(
    "content, message",
    [
        ("3\ttrain/gone\n0\ttrain/b", "train/gone, which is missing"),
        ("3\tval/v\n0\ttrain/b", "val/v, which is not a training scene"),
        ("3\ttrain/bare\n0\ttrain/b", "no point of its class 'sofa'"),
        ("3\ttrain/a\n1\ttrain/b", "line 2: expected a novel class"),
        ("3,train/a\n0,train/b", "line 1"),
        ("3\ttrain/a\n3\ttrain/c\n0\ttrain/b", "2 scenes for 'sofa', and should list 1"),
        ("3\ttrain/a", "0 scenes for 'lamp'"),
        ("", "0 scenes for 'sofa'"),
    ],
)
def test_a_wrong_list_is_refused_by_name(root, content, message):
    (root / LIST).write_text(content)
    with pytest.raises(UserError, match=f"{LIST}.*{message}"):
        open_set(root)


def test_read_only_data_has_its_list_in_the_cache(root, cache_dir, monkeypatch):
    write = support_module.atomic_write

    def write_outside_the_data(path):  # permission bits would not stop root
        if root in path.parents:
            raise OSError(errno.EROFS, "Read-only file system")
        return write(path)

    monkeypatch.setattr(support_module, "atomic_write", write_outside_the_data)
    open_set(root)
    (stored,) = cache_dir.rglob(LIST)
    stored.write_text("3\ttrain/just too few\n0\ttrain/b\n")
    assert open_set(root).shots[0].scene == "train/just too few"
    assert not (root / LIST).exists()
