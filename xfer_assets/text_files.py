"""Reading the text files that users write."""

import gzip
import io
import zlib
from pathlib import Path

from xfer_assets.errors import XferError


def read_text(path: Path, max_megabytes: int) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            limit = max_megabytes * 2**20
            content = (
                b"" if path.stat().st_size > limit else file.read(limit + 1 if path.suffix.lower() == ".gz" else -1)
            )
        if max(len(content), path.stat().st_size) > limit:
            raise XferError(f"{path} is larger than the limit of {max_megabytes} MB.")
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except (OSError, EOFError, zlib.error) as error:
        raise XferError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    except UnicodeDecodeError as error:
        raise XferError(f"{path} is not UTF-8 text (see byte {error.start}). Save it as UTF-8.") from error
