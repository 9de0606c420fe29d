"""An image-text model (SigLIP or CLIP) from the Hugging Face hub or a folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.io.cache import cached, digest
from uga_mm.io.hub import folder_or_download

_TEXT_FILES = ["*.json", "*.model", "merges.txt"]
_HUB_FILES = ["*.safetensors", *_TEXT_FILES]  # no pickled weights and no code
_TEXT_BATCH = 64


class ImageTextModel:
    """Nothing is downloaded or loaded before it is needed.

    Args:
        source: A folder that ``save_pretrained`` wrote, or a repository on the hub.
    """

    def __init__(self, source: str) -> None:
        self.source = source

    @cached_property
    def folder(self) -> Path:
        folder = folder_or_download(self.source, _HUB_FILES, _holds_model)
        if not _holds_model(folder):
            raise UserError(
                f"{self.source} lacks config.json or *.safetensors weights. Pickled weights are "
                "not read: convert them with transformers' save_pretrained, and name that folder."
            )
        return folder

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights and the architecture, wherever they are kept."""
        return digest(self.folder / "config.json", sorted(self.folder.glob("*.safetensors")))

    def load(self) -> Any:
        """A fresh, frozen float32 copy on the CPU. Callers keep the tower that they use."""
        with self._loading() as transformers:
            model, report = transformers.AutoModel.from_pretrained(
                self.folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        if not hasattr(model, "get_text_features"):
            raise UserError(f"{self.source} is a {type(model).__name__}, not an image-text model")
        if missing := sorted(report["missing_keys"]):  # they would be filled with noise
            raise UserError(f"{self.source} lacks {len(missing)} tensors, such as {missing[0]}")
        return model.float().eval().requires_grad_(False)

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """(len(texts), D) unit vectors, float32 on the CPU. They are cached on disk."""
        vocabulary = [path for files in _TEXT_FILES for path in sorted(self.folder.glob(files))]
        key = (self.fingerprint, vocabulary, texts)
        return cached("text", key, lambda: {"text": self._run_text_tower(texts)})["text"]

    def _run_text_tower(self, texts: Sequence[str]) -> Tensor:
        model = self.load()
        with self._loading() as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.folder, trust_remote_code=False
            )
        # SigLIP reads its last position and was trained on full padding, with no mask. CLIP is
        # causal and reads the end-of-text token, so padding does not reach it.
        length = model.config.text_config.max_position_embeddings
        tokens = tokenizer(
            list(texts), padding="max_length", truncation=True, max_length=length
        ).input_ids
        embeddings = []
        for batch in torch.tensor(tokens).split(_TEXT_BATCH):
            output = model.get_text_features(input_ids=batch)
            # transformers 5 wraps the tensor that transformers 4 returns.
            embeddings.append(getattr(output, "pooler_output", output))
        return F.normalize(torch.cat(embeddings), dim=1)

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        import transformers
        from safetensors import SafetensorError

        # SigLIP's default config draws warnings that no user can act on.
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            with torch.random.fork_rng(devices=[]):  # building layers draws initial weights
                yield transformers
        except (OSError, ValueError, SafetensorError) as error:
            raise UserError(
                f"Cannot load the model in {self.folder}; fetch it again if it is damaged: {error}"
            ) from error
        finally:
            transformers.logging.set_verbosity(verbosity)


def _holds_model(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))
