"""Sparse counts: Matrix Market, 10x, AnnData, and the UCI and LDA-C formats for words."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewsense.io.dataset import Dataset, ReadOptions
from fewsense.io.files import (
    check_size,
    check_unpacked,
    lines_of,
    load_hdf5,
    open_file,
    read_lines,
    text_blocks,
)
from fewsense.io.layout import Layout
from fewsense.io.names import as_text, choose, distinct, listed
from fewsense.io.rows import Body, Rows

_GENE_SYMBOLS = ("symbol", "gene_symbol", "gene_symbols", "gene_name", "feature_name")
_GENES = "Gene Expression"
_SAMPLED_VALUES = 100_000


def hdf5_sparse(form: str, shape: tuple[int, ...], *parts: Any) -> Any:
    """A "csr" or "csc" array from the HDF5 data sets of its values, indices and starts."""
    import scipy.sparse

    check_size(shape, 0)
    make = scipy.sparse.csr_array if form == "csr" else scipy.sparse.csc_array
    return make(tuple(map(load_hdf5, parts)), shape=(shape[0], shape[1]))


def read_matrix_market(path: Path, options: ReadOptions) -> Dataset:
    """A .mtx file. With 10x's list of genes or barcodes beside it, its columns are cells."""
    import scipy.io

    with open_file(path, "latin-1") as stream:
        sizes = next((line for line in lines_of(stream) if line.strip()[:1] not in "%"), "").split()
    if len(sizes) not in (2, 3) or not "".join(sizes).isdecimal():
        raise ValueError("its first line below the comments must give its rows and columns")
    rows, columns, *entries = map(int, sizes)
    check_size((rows, columns), *entries)
    check_unpacked(path, 8 * math.prod(entries or (rows, columns)))
    values: Any = scipy.io.mmread(path)
    prefix = path.name.partition("matrix.mtx")[0]
    genes, barcodes = (
        next((file for name in names if (file := _beside(path, f"{prefix}{name}.tsv"))), None)
        for names in (("features", "genes"), ("barcodes",))
    )
    if genes is None and barcodes is None:
        return Dataset(values.T if options.transpose else values)
    cells = read_lines(barcodes, options.encoding) if barcodes else None
    if genes is None:
        return Dataset(values.T if len(cells or ()) == columns else values)
    features = [line.split("\t") for line in read_lines(genes, options.encoding)]
    ids, symbols, kinds = ([feature[:end][-1] for feature in features] for end in (1, 2, 3))
    data = _cells(values.T if len(ids) == rows else values, symbols, ids, cells)
    return _of_one_kind(data, kinds if len(features[0]) > 2 else [], options.variable)


def read_tenx_hdf5(file: Any, options: ReadOptions) -> Dataset:
    """Cell Ranger's .h5: one group, or before version 3 a group for each genome."""
    genomes = [name for name in file if "barcodes" in file[name]]
    kinds = file.get(f"{genomes[0]}/features/feature_type")
    group = file[choose(genomes, None if kinds else options.variable, "genome")]
    symbols, ids = (
        ("features/name", "features/id") if "features" in group else ("gene_names", "genes")
    )
    shape = tuple(load_hdf5(group["shape"]).tolist())[::-1]
    values = hdf5_sparse("csr", shape, group["data"], group["indices"], group["indptr"])
    data = _cells(values, *(load_hdf5(group[name]) for name in (symbols, ids, "barcodes")))
    return _of_one_kind(data, load_hdf5(kinds) if kinds else [], options.variable)


def _cells(values: Any, symbols: Any, ids: Any, barcodes: Any) -> Dataset:
    n_cells = values.shape[0] if barcodes is None else len(barcodes)
    if values.shape != (n_cells, len(symbols)):
        found = f"{values.shape[0]} cells and {values.shape[1]} genes"
        raise ValueError(f"it has {found}, but names {n_cells} and {len(symbols)}")
    data = Dataset(values, distinct(as_text(symbols)), variables={"gene_id": as_text(ids)})
    if barcodes is not None:
        data.variables["barcode"], data.identifier = as_text(barcodes), "barcode"
    return data


def _of_one_kind(
    data: Dataset, kinds: Any, asked: str | None, per_gene: Iterable[str] = ()
) -> Dataset:
    """Only the genes, or the kind of feature that is asked for, where there are antibodies too."""
    kinds = as_text(kinds)
    different = list(dict.fromkeys(kinds.tolist()))
    if len(different) < 2:
        return data
    kind = choose(different, asked, "kind of feature", [_GENES] if _GENES in different else None)
    kept = np.flatnonzero(kinds == kind)
    if not isinstance(data.values, np.ndarray):
        data = replace(data, values=checked_sparse(data.values))
    data = data.take(kept)
    data.variables |= {name: data.variables[name][kept] for name in {"gene_id", *per_gene}}
    others = (f"{(kinds == other).sum():,} of {other}" for other in different if other != kind)
    data.remarks.append(f"reading the {len(kept):,} features of {kind}, and not {listed(others)}")
    return data


def checked_sparse(values: Any) -> Any:
    """Any sparse matrix in compressed rows."""
    import scipy.sparse

    if hasattr(values, "check_format"):  # converting would follow a damaged index
        values.check_format(full_check=True)
    values = scipy.sparse.csr_array(values)
    values.sum_duplicates()
    return values


def read_anndata(file: Any, options: ReadOptions) -> Dataset:
    """An .h5ad file's X, or a layer. The annotations of cells and genes become variables."""
    layers = {name: name for name in ("X", "raw/X") if name in file}
    layers |= {name: f"layers/{name}" for name in file.get("layers", ())}
    asked = options.variable and {"raw": "raw/X"}.get(options.variable, options.variable)
    likely = [name for name in (options.preferred, "X") if name in layers][:1] or list(layers)
    reason = ""
    if options.counts and not asked and not _holds_counts(file[layers[likely[0]]]):
        counted = [name for name in layers if _holds_counts(file[layers[name]])]
        named = [name for name in counted if re.search("(?i)count|raw|umi", name)]
        usual = [name for name in named if name.lower() == "counts"]
        reason = f", since {likely[0]} does not hold counts" if counted else ""
        likely = usual or [name for name in named if name != "raw/X"] or named or counted or likely
    layer = choose(list(layers), asked and asked.removeprefix("layers/"), "layer", likely)
    node = file[layers[layer]]
    if hasattr(node, "shape"):
        values = load_hdf5(node)
    else:
        form = as_text(node.attrs["encoding-type"])[0][:3]
        shape = tuple(node.attrs["shape"].tolist())
        values = hdf5_sparse(form, shape, node["data"], node["indices"], node["indptr"])
    cells, barcodes = _annotations(file["obs"])
    genes, ids = _annotations(file["raw/var" if layer == "raw/X" else "var"])
    data = _cells(
        values, next((genes[key] for key in _GENE_SYMBOLS if key in genes), ids), ids, barcodes
    )
    data.variables |= genes
    if _GENES in (kinds := genes.get("feature_types", np.empty(0))).tolist():
        data = _of_one_kind(data, kinds, None, genes)
    data.variables |= cells
    data.layout = Layout(variable=layer)
    if len(layers) > 1 and not asked:
        data.remarks.append(f"reading {layer}{reason}; --variable chooses among {listed(layers)}")
    return data


def _holds_counts(node: Any) -> bool:
    """Whether a layer's first values are whole numbers, none negative."""
    values = node if hasattr(node, "shape") else node["data"]
    first = values[: 1 + _SAMPLED_VALUES // math.prod(values.shape[1:])]
    return bool(((first >= 0) & (first % 1 == 0)).all())


def _annotations(group: Any) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
    """The columns of a data frame as AnnData writes it, and its index."""
    if "_index" not in group.attrs:
        raise ValueError("it was written by anndata before 0.7; save it again with a later one")

    def column(node: Any) -> Any:
        if "categories" in node.attrs:  # anndata 0.7
            return np.append(as_text(load_hdf5(group.file[node.attrs["categories"]])), "")[
                load_hdf5(node)
            ]
        if hasattr(node, "shape"):
            return (
                as_text(load_hdf5(node)) if node.dtype.kind in "OS" else np.asarray(load_hdf5(node))
            )
        if "codes" in node:  # a missing value has the code -1
            return np.append(as_text(column(node["categories"])), "")[load_hdf5(node["codes"])]
        return np.where(load_hdf5(node["mask"]), "", as_text(load_hdf5(node["values"])))

    columns = {name: column(group[name]) for name in as_text(group.attrs["column-order"]).tolist()}
    return columns, column(group[group.attrs["_index"]])


def read_uci(path: Path, options: ReadOptions) -> Dataset:
    """Three lines with the numbers of documents, words and entries, then "document word count"."""
    import scipy.sparse

    with open_file(path) as stream:
        blocks = text_blocks(stream, options.encoding)
        first = next(blocks)
        head = re.match(r"\s*(\d+)\s+(\d+)\s+(\d+).*\n", first)
        assert head, "it is how the format was told"
        n_documents, n_words, n_entries = map(int, head.groups())
        check_size((n_documents, n_words), n_entries)
        body = Body(" ", 3, 3).each(chain([first[head.end() :]], blocks), head[0].count("\n") + 1)
        parts = [_uci_entries(rows).T for rows in body]
    documents, words, counts = np.hstack(parts)
    if len(counts) != n_entries:
        raise ValueError(f"its header promises {n_entries} entries, but it has {len(counts)}")
    places = ((documents, n_documents), (words, n_words))
    if any(numbers.min() < 1 or numbers.max() > most for numbers, most in places):
        raise ValueError(f"documents must be numbered 1 to {n_documents} and words 1 to {n_words}")
    values = scipy.sparse.coo_array((counts, (documents - 1, words - 1)), (n_documents, n_words))
    return Dataset(values.T if options.transpose else values)


def _uci_entries(rows: Rows) -> NDArray[np.int32]:
    with np.errstate(invalid="ignore"):
        entries = rows.numbers.astype(np.int32)
    if rows.others or (entries != rows.numbers).any():
        wrong = [*rows.lines[(entries != rows.numbers).any(axis=1)], *dict(rows.others)]
        raise ValueError(f"line {min(wrong)} is not three whole numbers: document, word and count")
    return entries


def read_ldac(path: Path, options: ReadOptions) -> Dataset:
    """A line a document: the number of its different words, then "word:count" for each."""
    import scipy.sparse

    documents = []
    with open_file(path, options.encoding) as stream:
        for number, line in enumerate(lines_of(stream), 1):
            if line.strip():
                size, *pairs = line.replace(":", " ").split() or [""]
                if not (size + "".join(pairs)).isdecimal() or len(pairs) != 2 * int(size):
                    raise ValueError(f"line {number} is not a number N and then N of word:count")
                try:
                    documents.append(np.array(pairs, np.int32))
                except OverflowError:
                    raise ValueError(f"line {number} has a number that is too large") from None
    if not any(map(len, documents)):
        raise ValueError("it has no words")
    entries = np.concatenate(documents).reshape(-1, 2)
    vocabulary = find_vocabulary(path, options)
    shape = (
        len(documents),
        max(int(entries[:, 0].max()) + 1, len(vocabulary[1]) if vocabulary else 0),
    )
    starts = np.cumsum([0, *(len(document) // 2 for document in documents)])
    check_size(shape, len(entries))
    return Dataset(
        scipy.sparse.csr_array((entries[:, 1].copy(), entries[:, 0].copy(), starts), shape)
    )


def read_libsvm(path: Path, options: ReadOptions) -> Dataset:
    """A line a sample: its label, then "column:value". Columns are named by their numbers."""
    from sklearn.datasets import load_svmlight_file

    with open_file(path) as stream:
        text = "".join(text_blocks(stream, options.encoding))
    values, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    check_size(values.shape, values.nnz)
    first = int(0 not in values.indices)
    data = Dataset(values[:, first:], list(map(str, range(first, values.shape[1]))))
    data.variables["label"], data.open_vocabulary = labels, True
    n_classes = len(np.unique(labels))
    if (labels == labels.round()).all() and 2 <= n_classes <= len(labels) / 2:
        data.labels = "label"
    return data


def find_vocabulary(path: Path, options: ReadOptions) -> tuple[Path, list[str]] | None:
    """The list of words that goes with a file of counts: `--names`, or the usual name beside it."""
    stem = path.name.removeprefix("docword.").partition(".")[0]
    usual = (f"vocab.{stem}.txt", f"{stem}.vocab", f"{stem}.tokens", "vocab.txt")
    files = [Path(options.names)] if options.names else [_beside(path, name) for name in usual]
    file = next((file for file in files if file and file.is_file()), None)
    return (file, read_lines(file, options.encoding)) if file else None


def _beside(path: Path, name: str) -> Path | None:
    return next(
        (file for end in ("", ".gz") if (file := path.with_name(name + end)).exists()), None
    )
