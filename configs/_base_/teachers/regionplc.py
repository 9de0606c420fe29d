# weights and text_model also take a local path.
teacher = dict(
    type="RegionPLCTeacher",
    weights="ZhaochongAn/GFS_VL",
    text_model="openai/clip-vit-base-patch32",
    temperature=1.0,
    select_threshold=0.6,
    infill_threshold=0.95,
)
