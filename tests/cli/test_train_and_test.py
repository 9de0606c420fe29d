import json
import shlex

import pytest

from tests.tiny import PRETRAIN, UGA, Tiny
from uga_mm.apis import evaluate, init_model
from uga_mm.cli.main import main
from uga_mm.io.checkpoint import read_checkpoint


def failure(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert str(stop.value).startswith("error: ") and "\n" not in str(stop.value)
    return str(stop.value)


def test_training_then_testing_twice_and_with_turns(tiny, tmp_path, capsys):
    options = ["--work-dir", str(tmp_path), *tiny.arguments(UGA)]
    main(["train", UGA, "--amp", "--resume", *options])
    model = tmp_path / "model.pth"
    assert read_checkpoint(model)["meta"]["recipe"]["optim_wrapper"]["dtype"] == "auto"
    assert len(init_model(None, model).class_names) == 9

    main(["test", UGA, str(model), "--tta", *options])
    turned = json.loads((tmp_path / "metrics.json").read_text())
    assert f"HM {turned['HM']:.2f}" in capsys.readouterr().out
    assert {"mIoU_base", "mIoU_novel", "mIoU_all"} < set(turned) and len(turned["IoU"]) == 9
    assert turned == evaluate(tiny.config(UGA, tmp_path, {"model.turns": 4}), model)

    plain = [evaluate(tiny.config(UGA, tmp_path, {"randomness.seed": n}), model) for n in (0, 1)]
    assert plain[0] == plain[1] != turned


def test_missing_data_gets_the_command_that_makes_it(tmp_path):
    nowhere = Tiny(tmp_path / "my data")
    message = failure("train", PRETRAIN, "--work-dir", tmp_path, *nowhere.arguments(PRETRAIN))
    command = shlex.split(message.partition("python tools/create_data.py ")[2])
    main(["create_data", *command, "--train", "1", "--val", "0", "--points", "100"])
    assert (tmp_path / "my data/train/room_000/coord.npy").exists()


def test_a_missing_phase_1_checkpoint_gets_the_command_that_makes_it(tiny_rooms, tmp_path):
    rooms = Tiny(tiny_rooms, tmp_path / "phase 1/model.pth")
    message = failure("train", UGA, "--work-dir", tmp_path, *rooms.arguments(UGA))
    command = shlex.split(message.partition("python tools/train.py ")[2])
    main(["train", *command, *rooms.arguments(PRETRAIN, {"train_cfg.max_epochs": 1})])
    assert rooms.phase1.exists()


def test_a_fault_found_by_a_loader_worker_is_one_line(tmp_path):
    for split in ("train", "val"):
        (tmp_path / split / "empty").mkdir(parents=True)
    options = Tiny(tmp_path).arguments(PRETRAIN, {"train_dataloader.num_workers": 1})
    assert "empty/coord.npy" in failure("train", PRETRAIN, "--work-dir", tmp_path, *options)
