"""Answering each line of readings from a pipe as soon as it comes."""

import codecs
import io
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewsense import _core, _native
from fewsense.cli import terminal
from fewsense.cli.answers import Answerer, reading_labels, reading_positions
from fewsense.io import ReadOptions, cells, csv_line
from fewsense.io.files import MAX_LINE


def _arrivals(stream: Any, encoding: str) -> Iterator[list[str]]:
    """Whole lines as soon as they come: one from an instrument, or thousands from a file."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest = ""
    while block := stream.read1(1 << 18):
        *lines, rest = (rest + decoder.decode(block)).split("\n")
        if len(rest) > MAX_LINE:
            raise ValueError(f"a line is past the limit of {MAX_LINE:,} characters")
        yield lines
    yield [rest + decoder.decode(b"", final=True)]


class _LineReader:
    """Readings from lines. The first decides the separator, and may name the columns."""

    def __init__(self, design: _core.Design, first: str, reading: ReadOptions) -> None:
        self._separator, self._decimal = cells.find_separator(first), reading.decimal
        names = cells.texts(cells.split_line(first, self._separator))
        self.has_header = reading.header
        if self.has_header is None:
            worded = any(map(cells.is_text, names))
            self.has_header = worded or set(reading_labels(design)) <= set(names)
        self._positions, self._width = list(range(design.n_readings)), design.n_readings
        if self.has_header:
            self._positions, self._width = reading_positions(design, names), len(names)
        self.identifier = names[:1] if 0 not in self._positions else []

    def parse(self, line: str) -> tuple[list[str], list[float]]:
        """A line's identifier, if lines have one, and its readings."""
        row = cells.split_line(line, self._separator)
        if len(row) != self._width:
            raise ValueError(f"it has {len(row)} cells, but must have {self._width}")
        wanted = [row[position] for position in self._positions]
        values = cells.numbers(wanted, self._separator, self._decimal)
        return [cells.text(row[0])] if self.identifier else [], values


def _has_cells(line: str) -> bool:
    return bool(line.strip(" \t,;|\xa0\x1a")) and not line.startswith("# ")


def decode_stream(
    design: _core.Design, stream: Any, reading: ReadOptions, answerer: Answerer, as_json: bool
) -> None:
    """Writes to standard output, and stops at the first bad line."""

    def answer(reader: _LineReader, lines: list[tuple[int, str]]) -> None:
        try:
            names, values = zip(*(reader.parse(line) for _, line in lines), strict=True)
            answers = answerer.decode(np.array(values), context)
        except ValueError as error:
            if len(lines) == 1:
                raise ValueError(f"line {lines[0][0]}: {error}") from None
            for line in lines:  # answers the lines before the one at fault, and names that
                answer(reader, [line])
            return
        header = reader.identifier + answerer.header
        for name, row in zip(names, answerer.rows(answers), strict=True):
            if as_json:
                print(terminal.json_text(dict(zip(header, name + row, strict=True))))
            else:
                sys.stdout.write(csv_line(name + row))

    reader, count = None, 0
    with _native.running() as context:
        for arrived in _arrivals(stream, reading.encoding):
            lines = [(n, line) for n, line in enumerate(arrived, count + 1) if _has_cells(line)]
            count += len(arrived)
            if lines and reader is None:
                reader = _LineReader(design, lines[0][1], reading)
                if reader.has_header:
                    del lines[0]
                    if not as_json:
                        sys.stdout.write(csv_line(reader.identifier + answerer.header))
            if lines and reader:
                answer(reader, lines)
            sys.stdout.flush()
