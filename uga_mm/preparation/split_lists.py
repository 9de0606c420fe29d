"""Which scenes of a download train and which validate."""

import re
from collections.abc import Mapping
from pathlib import Path

from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.preparation.text_files import read_names


def listed_scenes(scenes_dir: Path, lists: Mapping[str, Path]) -> dict[str, list[Path]]:
    """Each split's folders in ``scenes_dir``. A partial download is converted as far as it goes."""
    on_disk = {folder.name.lower(): folder for folder in scenes_dir.iterdir() if folder.is_dir()}
    listed_in: dict[str, Path] = {}
    found, notes = {}, []
    for split, path in lists.items():
        names = read_names(path)
        for name in names:
            if not re.fullmatch(r"[\w-]+", name):
                raise UserError(f"{path}: expected one scene id per line, found {name[:100]!r}")
            if listed_in.setdefault(name, path) != path:
                raise UserError(f"{name} is listed in both {listed_in[name]} and {path}")
        found[split] = [on_disk[name] for name in names if name in on_disk]
        if absent := [name for name in names if name not in on_disk]:
            notes.append(
                f"{len(absent)} of the {len(names)} scenes in {path} are not in {scenes_dir} "
                f"({absent[0]} is the first); scores will not compare with published ones"
            )
        elif not names:
            notes.append(f"{path} lists no scenes")
    if not any(found.values()):
        paths = " and ".join(map(str, lists.values()))
        raise UserError(f"{scenes_dir} holds none of the scenes listed in {paths}")
    for note in notes:
        say(note)
    return found
