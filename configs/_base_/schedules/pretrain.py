# Phase 1.
_base_ = ["../default_runtime.py"]
train_cfg = dict(by_epoch=True, max_epochs=800, val_interval=8)
optim_wrapper = dict(
    type="PrecisionOptimWrapper",
    constructor="GroupedOptimWrapperConstructor",
    optimizer=dict(type="AdamW", lr=6e-3, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(blocks=dict(lr_mult=0.1))),
)
param_scheduler = [
    dict(
        type="OneCycleWithBetas", warmup=0.05, div_factor=10, final_div_factor=1000, by_epoch=False
    )
]
auto_scale_lr = dict(enable=False, base_batch_size=12)
default_hooks = dict(checkpoint=dict(save_best="mIoU_base"))
