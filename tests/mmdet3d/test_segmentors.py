"""MMDetection3D's own runner, data set, segmentors and metric, around our backbone and metric."""

import pickle

import numpy as np
import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.runner import Runner

from uga_mm.io.checkpoint import read_checkpoint
from uga_mm.models import PTv3

SIZES = dict(
    enc_channels=[16, 16], enc_depths=[1, 1], dec_channels=[16], dec_depths=[1], patch_size=32
)
BACKBONE = dict(SIZES, in_channels=6, stem_kernel=3, drop_path=0.0, norm_momentum=0.3)
IGNORED = 13  # S3DIS's number of classes
HEAD = dict(channels=16, num_classes=13, ignore_index=IGNORED, dropout_ratio=0)
MODELS = {
    "points": dict(
        type="EncoderDecoder3D",
        data_preprocessor=dict(type="Det3DDataPreprocessor"),
        backbone=dict(BACKBONE, type="PTv3PointBackbone", voxel_size=0.2),
        decode_head=dict(HEAD, type="DGCNNHead", fp_channels=(16, 16)),
        test_cfg=dict(mode="whole"),
    ),
    "voxels": dict(
        type="MinkUNet",
        data_preprocessor=dict(
            type="Det3DDataPreprocessor",
            voxel=True,
            voxel_type="minkunet",
            voxel_layer=dict(
                max_num_points=-1,
                point_cloud_range=[0, 0, 0, 3, 3, 3],
                voxel_size=[0.2] * 3,
                max_voxels=(-1, -1),
            ),
        ),
        backbone=dict(BACKBONE, type="uga_mm.PTv3VoxelBackbone"),
        decode_head=dict(HEAD, type="MinkUNetHead"),
    ),
}


def loader(root, test_mode):
    """Two slabs, each of four strips: three classes told by their colour, and one ignored."""
    from mmdet3d.datasets import S3DISSegDataset

    rng, infos = np.random.default_rng(test_mode), []
    for name in (f"{test_mode}{i}" for i in range(2)):
        coord = rng.random((600, 3)) * [3, 3, 0.2]
        strip = (coord[:, 0] / 0.75).astype(int)
        np.hstack([coord, np.eye(4)[strip, :3]]).astype(np.float32).tofile(root / f"{name}.bin")
        np.array([0, 1, 7, IGNORED])[strip].tofile(root / f"{name}.label")
        points = {"num_pts_feats": 6, "lidar_path": f"{name}.bin"}
        infos.append({"lidar_points": points, "pts_semantic_mask_path": f"{name}.label"})
    (root / f"{test_mode}.pkl").write_bytes(pickle.dumps({"metainfo": {}, "data_list": infos}))
    pipeline = [
        dict(type="LoadPointsFromFile", coord_type="DEPTH", load_dim=6, use_dim=6),
        dict(type="LoadAnnotations3D", with_bbox_3d=False, with_label_3d=False, with_seg_3d=True),
        dict(type="Pack3DDetInputs", keys=["points", *["pts_semantic_mask"] * (not test_mode)]),
    ]
    dataset = dict(
        type="S3DISSegDataset",
        data_root=str(root),
        ann_files=f"{test_mode}.pkl",
        metainfo=dict(classes=S3DISSegDataset.METAINFO["classes"]),
        data_prefix=dict(pts="", pts_semantic_mask=""),
        pipeline=pipeline,
        test_mode=test_mode,
        scene_idxs=[0, 1],
    )
    return dict(batch_size=2, sampler=dict(type="DefaultSampler", shuffle=False), dataset=dataset)


@pytest.mark.parametrize("kind", MODELS)
def test_it_learns_and_our_metric_agrees_with_its(kind, tmp_path, monkeypatch):
    if not torch.cuda.is_available():  # MinkUNet's preprocessor moves its indices there
        monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor: tensor)
    ours = dict(type="HMIoUMetric", base_classes=["ceiling", "floor"], novel_classes=["table"])
    runner = Runner.from_cfg(
        ConfigDict(
            default_scope="mmdet3d",
            work_dir=str(tmp_path),
            experiment_name=kind,
            randomness=dict(seed=0),
            model=MODELS[kind],
            train_dataloader=loader(tmp_path, test_mode=False),
            train_cfg=dict(by_epoch=True, max_epochs=30),
            optim_wrapper=dict(optimizer=dict(type="Adam", lr=0.02)),
            default_hooks=dict(checkpoint=None),
            test_dataloader=loader(tmp_path, test_mode=True),
            test_cfg={},
            test_evaluator=[ours, dict(type="SegMetric")],
        )
    )
    before = [parameter.clone() for parameter in runner.model.backbone.parameters()]
    runner.train()
    assert not any(map(torch.equal, before, runner.model.backbone.parameters()))

    scores = runner.test()
    base, novel = 50 * (scores["ceiling"] + scores["floor"]), 100 * scores["table"]
    assert base > 60 and novel > 60
    assert (scores["mIoU_base"], scores["mIoU_novel"]) == pytest.approx((base, novel))
    assert scores["HM"] == pytest.approx(2 / (1 / base + 1 / novel))


def test_the_adapters_compute_ptv3_with_our_weights(tiny):
    from mmdet3d.registry import MODELS

    checkpoint = read_checkpoint(tiny.phase1)
    options = {k: v for k, v in checkpoint["meta"]["model"]["backbone"].items() if k != "type"}
    plain = PTv3(**options)
    by_point = MODELS.build(dict(options, type="PTv3PointBackbone", voxel_size=0.5, use_xyz=False))
    by_voxel = MODELS.build(dict(options, type="PTv3VoxelBackbone"))
    for backbone in (plain, by_point, by_voxel):
        torch.nn.ModuleDict({"backbone": backbone.eval()}).load_state_dict(
            {k: v for k, v in checkpoint["state_dict"].items() if k.startswith("backbone.")}
        )
    cells = torch.cartesian_prod(*[torch.arange(4)] * 3)
    grid = torch.stack([cells[torch.randperm(64)] for _ in range(2)])
    feat = torch.randn(2, 64, options["in_channels"])
    expected = torch.stack(
        [plain(f, plain.plan(g, (64,))) for f, g in zip(feat, grid, strict=True)]
    )

    points = torch.cat([grid * 0.5 - 2.9, feat], dim=2)
    twice = torch.cat([points, points + 0.1], dim=1)  # a second point in each voxel
    torch.testing.assert_close(by_point(twice)["fa_points"], expected.repeat(1, 2, 1))
    scene = torch.arange(2).repeat_interleave(64)[:, None]
    coors = torch.cat([scene, grid.flatten(0, 1)], dim=1).int()
    torch.testing.assert_close(by_voxel(feat.flatten(0, 1), coors), expected.flatten(0, 1))
