"""SigLIP's image tower, split so that one image can describe many segments."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from uga_mm.errors import UserError
from uga_mm.models.teachers.image_text import ImageTextModel
from uga_mm.models.teachers.view.rendering import EMPTY


class ImageEncoder:
    def __init__(self, source: ImageTextModel, dtype: torch.dtype) -> None:
        model = source.load()
        if model.config.model_type != "siglip":
            raise UserError(
                f"The view teacher needs a SigLIP model, such as google/siglip-base-patch16-224; "
                f"{source.source} is of type {model.config.model_type!r}"
            )
        config = model.config.vision_config
        self.channels: int = config.hidden_size
        self.patch_size: int = config.patch_size
        self.image_size: int = config.image_size // self.patch_size * self.patch_size
        self._dtype = dtype
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        tower = model.vision_model
        self._head = tower.head  # cheap, so it stays on the CPU in float32
        tower.head = torch.nn.Identity()
        self._tower = tower.to(self._device, dtype)

    def patch_tokens(self, images: np.ndarray) -> Tensor:
        """(B, patches, D) float32 on the CPU, from (B, size, size, 3) images of 0 to 255."""
        pixels = torch.from_numpy(images).permute(0, 3, 1, 2) / 127.5 - 1
        output = self._tower(pixel_values=pixels.to(self._device, self._dtype))
        return output.last_hidden_state.float().cpu()

    def to_text_space(self, tokens: Tensor) -> Tensor:
        """(R, D) unit vectors: the attention-pooling head's output for each token on its own."""
        return F.normalize(self._head(tokens[:, None]), dim=1)


def patch_coverage(pixel_segment: np.ndarray, patch_size: int) -> tuple[Tensor, Tensor]:
    """The (S,) segments in a square image of segment numbers, and their (S, patches) pixels."""
    side = len(pixel_segment) // patch_size
    row, column = np.nonzero(pixel_segment != EMPTY)
    visible, slot = np.unique(pixel_segment[row, column], return_inverse=True)
    patch = row // patch_size * side + column // patch_size
    pixels = np.bincount(slot * side**2 + patch, minlength=len(visible) * side**2)
    return torch.from_numpy(visible), torch.from_numpy(pixels.reshape(-1, side**2)).float()
