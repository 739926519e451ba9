"""Model files. `read` picks the format by the file's extension."""

from os import PathLike
from pathlib import Path

from tallynet.base.errors import ModelError
from tallynet.formats.bif import parse_bif
from tallynet.formats.files import read_text
from tallynet.model.network import Network

_PARSERS = {".bif": parse_bif}


def read(path: str | PathLike[str]) -> Network:
    """Read a network from a BIF file, `.bif` or `.bif.gz`.

    Raises:
        ModelError: If the file cannot be read or is not valid. The message gives the line.
    """
    path = Path(path)
    parse = _PARSERS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    if parse is None:
        known = " or ".join(_PARSERS)
        raise ModelError(f"{path}: a model file's name must end in {known}, or that and .gz.")
    text = read_text(path)
    try:
        return parse(text)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
