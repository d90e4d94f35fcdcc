"""Opening a user's file within the limits on size, and naming it when something is wrong."""

from __future__ import annotations

import codecs
import gzip
import io
import math
import os
import re
import select
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

MAX_ROWS = 100_000_000
MAX_COLUMNS = 20_000_000
MAX_VALUES = 2_000_000_000  # held in memory: cells if dense, non-zeros if sparse
MAX_LINE = 100_000_000  # characters
# Any file may unpack to FREELY_UNPACKED bytes, and beyond that to MAX_EXPANSION times its own size.
FREELY_UNPACKED = 200_000_000
MAX_EXPANSION = 500
_BLOCK = 1 << 22  # bytes
_PIPE = 1 << 16  # bytes
_FULL_WRITE = 4096  # bytes; a writer that sends this many at once has more on the way
_UTF_16 = re.compile(r"(?:[^\0]\0){4}")
_WITH_OWN_ENCODING = ".nc .nc4 .h5 .hdf5 .h5ad .mat .npy .npz .xlsx .parquet .tif .tiff".split()  # noqa: SIM905
_BINARY = re.compile(rb"[\x01-\x06\x0e-\x19]")


def check_size(shape: Sequence[int], stored: int | None = None) -> None:
    """Refuses a matrix past the limits, from its declared shape, before anything is allocated."""
    sizes = (shape[0], math.prod(shape[1:]), math.prod(shape) if stored is None else stored)
    limits = {"rows": MAX_ROWS, "columns": MAX_COLUMNS, "values in memory": MAX_VALUES}
    for size, (what, limit) in zip(sizes, limits.items(), strict=True):
        if size > limit:
            raise ValueError(f"{size:,} {what} is past the limit of {limit:,}")


def check_unpacked(path: str | Path, n_bytes: int) -> None:
    """Refuses a small file that claims, or expands to, more than real data of its size does."""
    if n_bytes > FREELY_UNPACKED and n_bytes > MAX_EXPANSION * (size := Path(path).stat().st_size):
        raise ValueError(
            f"its {size:,} bytes would unpack to {n_bytes:,}, past the limit of {MAX_EXPANSION} "
            "times a file's size; if it is not damaged, save it uncompressed or as a sparse matrix"
        )


def load_hdf5(node: Any) -> Any:
    """An HDF5 data set's values. Its shape alone costs nothing to store, however vast."""
    check_size(node.shape or (1,))
    check_unpacked(node.file.filename, node.nbytes)
    return node[()]


def suffix(path: Path) -> str:
    """The ending that tells the format: ".csv" for both a.CSV and a.csv.gz."""
    return os.path.splitext(path.name.lower().removesuffix(".gz"))[1]  # noqa: PTH122 (5 times as fast)


class _Gunzipped(gzip.GzipFile):
    """A gzip file declares no size that can be trusted, so it is counted as it comes."""

    def read1(self, size: int = -1) -> bytes:
        check_unpacked(self.name, self.tell())
        return super().read1(size)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(self.read1, b""))
        check_unpacked(self.name, self.tell() + size)
        return super().read(size)


def open_file(path: Path, encoding: str | None = None, mode: str = "r") -> IO[Any]:
    """Opens a file that may be gzipped, as text if `encoding` is given."""
    opener: Any = _Gunzipped if path.suffix.lower() == ".gz" else open
    stream: IO[Any] = opener(path, mode + "b")
    return io.TextIOWrapper(stream, encoding) if encoding else stream


def lines_of(stream: IO[str]) -> Iterator[str]:
    """The lines of a text, refusing one that is too long before it is all in memory."""
    while line := stream.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise ValueError(f"a line is past the limit of {MAX_LINE:,} characters")
        yield line


def _arrivals(stream: Any) -> Iterator[bytes]:
    """Large pieces of a file; from a pipe, whatever has come."""
    if stream.seekable():
        while piece := stream.read(_BLOCK):
            yield piece + stream.readline(_PIPE)  # whole lines need no cutting and joining
        return
    while last := stream.read1(_PIPE):
        piece = bytearray(last)
        while len(last) >= _FULL_WRITE and len(piece) < _BLOCK:
            last = stream.read1(_PIPE) if select.select([stream], [], [], 0.002)[0] else b""
            piece += last
        yield bytes(piece)


def text_blocks(stream: IO[bytes], encoding: str, errors: str = "strict") -> Iterator[str]:
    """A text in blocks of whole lines, without the NULs and Ctrl-Z with which some pad it."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    rest = ""
    for count, piece in enumerate(_arrivals(stream)):
        if count == 0 and codecs.lookup(encoding).name[:6] not in ("utf-16", "utf-32"):
            _check_is_text(piece[:2000])
        text = rest + decoder.decode(piece).replace("\0", " ").replace("\x1a", " ")
        end = text.rfind("\n") + 1
        if len(rest := text[end:]) > MAX_LINE:
            raise ValueError(f"a line is past the limit of {MAX_LINE:,} characters")
        if end:
            yield text[:end]
    if last := rest + decoder.decode(b"", True):
        yield last.removesuffix("\n") + "\n"


def _check_is_text(opening: bytes) -> None:
    if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnicodeError
    if b"\0" in opening and _BINARY.search(opening):
        raise ValueError("it is a binary file, of a format that cannot be read; export it as text")
    if _UTF_16.match(opening.decode("latin-1").removeprefix("\0")):
        raise UnicodeError


def read_lines(path: Path, encoding: str) -> list[str]:
    """A list with one entry a line, such as a vocabulary. Empty lines do not count."""
    with blamed_on(path), open_file(path) as stream:
        lines = (line for block in text_blocks(stream, encoding) for line in block.split("\n"))
        return list(filter(None, map(str.strip, lines)))


class FileError(ValueError):
    """A refusal whose message already names its file."""


@contextmanager
def blamed_on(path: object) -> Iterator[None]:
    """Puts the file's name on whatever goes wrong while reading it."""
    try:
        yield
    except (FileError, BrokenPipeError):
        raise
    except UnicodeError as error:
        if suffix(Path(str(path))) in _WITH_OWN_ENCODING:
            raise FileError(f"{path}: it is damaged: a name in it is not text") from error
        cause = "the text is in another encoding; name it with --encoding, such as cp1252 or utf-16"
        raise FileError(f"{path}: {cause}") from error
    except OSError as error:
        raise FileError(f"{error.filename or path}: {error.strerror or error}") from error
    except ValueError as error:
        raise FileError(f"{path}: {error}") from error
    except ModuleNotFoundError as error:
        raise FileError(
            f"{path}: reading it needs {error.name}: pip install 'fewsense[all]'"
        ) from error
    except MemoryError as error:
        raise FileError(f"{path}: it is damaged, or too large for the memory") from error
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FileError(f"{path}: cannot be read ({type(error).__name__}: {error})") from error
