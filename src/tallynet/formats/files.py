"""The one way to read a text file, and the one way to write one."""

import gzip
import os
import shutil
import uuid
import zlib
from pathlib import Path

from tallynet.base.errors import ModelError, TooLarge

LARGEST_FILE = 500_000_000  # characters, after decompression


def read_text(path: Path) -> str:
    """Read a UTF-8 file, which is gzipped if its name ends in `.gz`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(LARGEST_FILE + 1)
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save it again with that encoding.") from None
    except EOFError:
        raise ModelError(f"{path} is cut off: its compressed data ends early.") from None
    except (OSError, zlib.error) as error:
        raise ModelError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from None
    if len(text) > LARGEST_FILE:
        raise TooLarge(f"{path} holds more than the limit of {LARGEST_FILE:,} characters.")
    return text


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file in one step, so that a failure leaves any old file whole."""
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        path.write_text(text, encoding="utf-8")
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
