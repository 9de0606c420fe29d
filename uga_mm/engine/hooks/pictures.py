"""Pictures of the test scenes."""

from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from uga_mm.registry import HOOKS


@HOOKS.register_module()
class PictureHook(Hook):
    """Writes each scene's colour, truth and prediction as ``<out_dir>/<scene>.png``."""

    def __init__(self, out_dir: str, max_scenes: int | None = None) -> None:
        self.out_dir = Path(out_dir)
        self.max_scenes = max_scenes

    def after_test_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        from uga_mm.visualization.picture import save_picture  # matplotlib is slow to import

        loader, inputs = runner.test_dataloader, data_batch["inputs"]
        wanted = min(self.max_scenes or len(loader.dataset), len(loader.dataset))
        for i, sample in enumerate(outputs):
            # Past the data set's length, the sampler repeats scenes that another rank draws.
            if (batch_idx * loader.batch_size + i) * runner.world_size + runner.rank >= wanted:
                return
            panels = {
                "Truth": sample.gt_pts_seg.pts_semantic_mask.cpu().numpy(),
                "Prediction": sample.pred_pts_seg.pts_semantic_mask.cpu().numpy(),
            }
            path = self.out_dir / f"{sample.name.replace('/', '_')}.png"
            names = loader.dataset.metainfo["classes"]
            save_picture(
                path, inputs["coord"][i].numpy(), panels, names, inputs["color"][i].numpy()
            )
