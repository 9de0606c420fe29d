from pathlib import Path

import pytest

from uga_mm.errors import UserError
from uga_mm.preparation.text_files import parse_numbers, read_names, read_table, read_text


@pytest.mark.parametrize("delimiter", ",;\t")
def test_tables_as_spreadsheets_save_them(tmp_path, delimiter):
    path = tmp_path / "table.csv"
    text = 'Title\r\n|\r\nID| Name \r\n1|"Bin, Big"\r\n\r\n2\r\n'.replace("|", delimiter)
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_table(path, ("id", "name")) == {4: ["1", "bin, big"], 6: ["2", ""]}
    with pytest.raises(UserError, match="no header with the columns name, size"):
        read_table(path, ("name", "size"))


def test_lists_as_people_type_them(tmp_path):
    path = tmp_path / "list.txt"
    path.write_bytes(b"\xef\xbb\xbfScene_1 \r\n\r\n scene_2\r\nscene_1")
    assert read_names(path) == ["scene_1", "scene_2"]


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "list.txt").write_text("a", encoding="utf-16")
    with pytest.raises(UserError, match=r"list\.txt.*UTF-8"):
        read_text(tmp_path / "list.txt")


@pytest.mark.parametrize("line", [1, 2, 5, 7])
@pytest.mark.parametrize("bad", ["1", "1 2 3", "1 x", "1 nan", "1,5 2"])
def test_the_bad_line_is_named(line, bad):
    lines = ["1 2", "", "", "3\t4 ", "5 6", "", "7 8"]
    assert parse_numbers("\n".join(lines), 2, Path("f")).tolist() == [
        [1, 2],
        [3, 4],
        [5, 6],
        [7, 8],
    ]
    lines[line - 1] = bad
    with pytest.raises(UserError, match=f"f, line {line}: expected 2 numbers.*{bad}"):
        parse_numbers("\n".join(lines), 2, Path("f"))
