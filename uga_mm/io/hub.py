"""Files of a repository on the Hugging Face hub."""

from collections.abc import Callable, Sequence
from pathlib import Path

from uga_mm.errors import UserError


def folder_or_download(
    source: str, patterns: Sequence[str], is_complete: Callable[[Path], bool]
) -> Path:
    """The folder ``source``, or else one with the matching files of that repository."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder

    from huggingface_hub import snapshot_download

    # A copy on disk comes first: it needs no network, and does not change under a cache.
    try:
        folder = Path(
            snapshot_download(source, allow_patterns=list(patterns), local_files_only=True)
        )
        if is_complete(folder):
            return folder
    except (OSError, ValueError):
        pass
    try:
        return Path(snapshot_download(source, allow_patterns=list(patterns)))
    except Exception as error:  # the hub's errors derive from those of its HTTP library
        raise UserError(
            f"The model {source!r} is not a folder, and the Hugging Face hub did not "
            f"supply it ({type(error).__name__}). Check the name, or run `hf download "
            f"{source} --local-dir DIR` on a machine that is online and name DIR instead."
        ) from error
