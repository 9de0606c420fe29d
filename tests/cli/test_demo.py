import json

from tests.tiny import Tiny
from uga_mm.apis import demo
from uga_mm.cli.main import main


def test_the_demo_leaves_its_files_and_trains_phase_1_once(
    tiny_rooms, tmp_path, monkeypatch, capsys
):
    rooms = Tiny(tiny_rooms, tmp_path / "phase1/model.pth")

    def load_tiny_config(name, options):
        return rooms.config(name, options["work_dir"], options)

    monkeypatch.setattr(demo, "load_config", load_tiny_config)
    monkeypatch.setattr(demo, "create_synthetic", lambda root: None)
    written = set()
    for _ in range(2):
        main(["demo", "--work-dir", str(tmp_path)])
        written.add(rooms.phase1.stat().st_mtime_ns)
    scores = json.loads((tmp_path / "metrics.json").read_text())
    assert f"N {scores['mIoU_novel']:.2f}" in capsys.readouterr().out and len(written) == 1
    assert (tmp_path / "model.pth").exists() and len(list(tmp_path.glob("*.png"))) == 1
