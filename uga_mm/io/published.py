"""The names that published GFS-VL and Pointcept checkpoints give to PTv3's tensors."""

import re
from collections.abc import Mapping

from torch import Tensor

# Applied in order, each to the result of those before.
_RENAMES = [
    (r"^module\.", ""),
    (r"^seg_head\.", "decode_head.base."),
    (r"^novel_seg_head\.", "decode_head.novel."),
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
    return {our_name(name): tensor for name, tensor in published.items()}
