"""How published GFS-VL and Pointcept checkpoints name PTv3's tensors and order its classes."""

import re
from collections.abc import Mapping

from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.structures import ClassSplit

_BASE, _NOVEL = "decode_head.base.", "decode_head.novel."

# Applied in order, each to the result of those before.
_RENAMES = [
    (r"^module\.", ""),
    (r"^seg_head\.", _BASE),
    (r"^novel_seg_head\.", _NOVEL),
    (r"\.embedding\.stem\.", ".encoder.0.entry."),
    (r"\.enc\.enc(\d+)\.", r".encoder.\1."),
    (r"\.dec\.dec(\d+)\.", r".decoder.\1."),
    (r"\.block(\d+)\.", r".blocks.\1."),
    (r"\.down\.proj\.", ".entry.proj."),
    (r"\.down\.norm\.0\.", ".entry.norm."),
    (r"\.up\.proj\.", ".up."),
    (r"\.up\.proj_skip\.", ".skip."),
    (r"\.cpe\.0\.", ".conv."),
    (r"\.cpe\.1\.", ".conv_proj."),
    (r"\.cpe\.2\.", ".conv_norm."),
    (r"\.norm1\.0\.", ".attention_norm."),
    (r"\.attn\.qkv\.", ".qkv."),
    (r"\.attn\.proj\.", ".attention_proj."),
    (r"\.norm2\.0\.", ".mlp_norm."),
    (r"\.mlp\.0\.fc1\.", ".expand."),
    (r"\.mlp\.0\.fc2\.", ".contract."),
]


def our_name(published: str) -> str:
    for pattern, replacement in _RENAMES:
        published = re.sub(pattern, replacement, published)
    return published


def import_state(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = {our_name(name): tensor for name, tensor in published.items()}
    if len(state) != len(published):
        raise UserError("The checkpoint holds some tensors twice, under different names")
    return state


def head_classes(state: Mapping[str, Tensor], classes: ClassSplit) -> tuple[str, ...]:
    """The class of each logit of an imported state. The files name none, so the count decides."""
    base, novel = (len(state.get(f"{head}weight", ())) for head in (_BASE, _NOVEL))
    by_count = {  # where counts coincide, the later line holds
        (len(classes.names), 0): classes.names,
        (len(classes.stored), 0): classes.stored,
        (len(classes.base), 0): classes.base,
        (len(classes.base), len(classes.novel)): classes.names,
    }
    if not base:
        raise UserError("The checkpoint has no seg_head, so it is no GFS-VL or Pointcept segmentor")
    if (base, novel) not in by_count:
        raise UserError(
            f"The checkpoint is of another class split: its heads have {base} + {novel} classes, "
            f"and the config has {len(classes.base)} base and {len(classes.novel)} novel ones, "
            f"of {len(classes.stored)} stored"
        )
    return by_count[base, novel]


def split_head(state: Mapping[str, Tensor], classes: ClassSplit) -> dict[str, Tensor]:
    """Deal a single head's rows out to the base and the novel head; other classes' are left out."""
    order, result = head_classes(state, classes), dict(state)
    if f"{_NOVEL}weight" not in state and order != classes.base:
        for head, names in ((_BASE, classes.base), (_NOVEL, classes.novel)):
            rows = [order.index(name) for name in names]
            for part in ("weight", "bias"):
                if _BASE + part in state:
                    result[head + part] = state[_BASE + part][rows]
    return result
