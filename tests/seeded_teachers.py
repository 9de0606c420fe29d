"""Stand-ins for the teachers' downloads, in the formats of the real files."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tests.reference import published_state
from uga_mm.structures import ClassSplit

_NAMES = [
    n for s in ("scannet", "scannet200", "scannetpp", "s3dis") for n in ClassSplit.of(s).names
]
WORDS = ["<pad>", "<unk>", "a", "<end>", "in", "scene", *sorted(set(" ".join(_NAMES).split()))]


def save_regionplc(path):
    torch.save({"model_state": published_state("regionplc")}, path)
    return str(path)


def save_image_text_model(folder, family, seed=0, **options):
    """A one-layer ``CLIP`` or ``Siglip`` that knows the words of the class names."""
    tower = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
    text = dict(vocab_size=len(WORDS), max_position_embeddings=12, pad_token_id=0, eos_token_id=3)
    config = getattr(transformers, f"{family}Config")(
        text_config=dict(**tower, **text, bos_token_id=None),
        vision_config=dict(**tower, image_size=32, patch_size=8),
        **options,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        getattr(transformers, f"{family}Model")(config).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", 3)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>")
    tokenizer.save_pretrained(folder)
    return str(folder)
