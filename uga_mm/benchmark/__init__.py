"""Time and memory of each kind of work, for our back ends and for outside code."""
