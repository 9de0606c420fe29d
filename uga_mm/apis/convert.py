"""Importing a published checkpoint."""

from pathlib import Path

from mmengine.config import Config

from uga_mm.console import say
from uga_mm.errors import UserError
from uga_mm.io.checkpoint import write_checkpoint
from uga_mm.io.foreign_checkpoint import read_foreign_state
from uga_mm.io.published import head_classes, import_state, split_head
from uga_mm.models.loading import NOVEL_HEAD, describe_model, load_weights
from uga_mm.registry import MODELS
from uga_mm.structures import ClassSplit

_VERSIONS = """The file does not say what trained it. GFS-VL and Pointcept 1.5.2 run as they are.
  Pointcept 1.6 or later: use --cfg-options model.data_preprocessor.features=color01,normal
  Pointcept 1.5.1 or earlier: its blocks are wired otherwise, and its scores will not hold here"""


def convert_checkpoint(source: Path, target: Path, cfg: Config) -> None:
    """The config gives the network and the classes, and the file's heads tell its phase."""
    if target.is_dir() or (target.exists() and source.exists() and target.samefile(source)):
        raise UserError(f"Name a new file to write, not {target}")
    classes = ClassSplit.of(cfg.model.classes)
    imported = import_state(read_foreign_state(source))
    order, state = head_classes(imported, classes), split_head(imported, classes)
    with_novel = f"{NOVEL_HEAD}weight" in state
    supervised = with_novel and f"{NOVEL_HEAD}weight" not in imported
    if supervised and not cfg.model.decode_head.get("novel_bias"):
        raise UserError(
            f"{source} has one head for {len(order)} classes, so it was trained on novel labels "
            "and cannot start a few-shot run. Convert it with a config from configs/supervised/"
        )

    description = describe_model({**cfg.model, "with_novel": with_novel})
    model = MODELS.build(description)
    load_weights(model, {"state_dict": state, "meta": {"model": description}}, source)
    try:
        write_checkpoint(target, {"state_dict": model.state_dict(), "meta": {"model": description}})
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}") from error

    kind = "fully supervised" if supervised else f"Phase-{1 + with_novel}"
    say(f"{target}: a {kind} model, from all {len(imported)} tensors of {source}")
    say(f"Its classes are taken to be, in this order: {', '.join(order)}")
    if dropped := len(order) - len(model.class_names):
        say(f"Left out: the head's rows for the {dropped} of these that are neither base nor novel")
    say(_VERSIONS)
