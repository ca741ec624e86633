"""Reading the text files that users write."""

from pathlib import Path

from xfer_assets.errors import XferError


def read_text(path: Path, max_megabytes: int) -> str:
    try:
        if path.stat().st_size > max_megabytes * 2**20:
            raise XferError(f"{path} is larger than the limit of {max_megabytes} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise XferError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise XferError(f"{path} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from error
