teacher = dict(
    type="ViewTeacher",
    precision="bfloat16",  # use "float32" on a CPU without bfloat16 instructions
    prompts=dict(
        table=["table", "desk"],
        column=["column", "pillar", "wall corner"],
        beam=["ceiling beam"],
        board=["whiteboard"],
    ),
)
