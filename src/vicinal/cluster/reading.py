"""Each worker reads a range of rows of both tables, and links are then sent to the workers of their ends.

A sample from every part is read first, by the ordinary reader. The parts are then read as a saved model's tables are.
"""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vicinal.cluster.sharded import Future, Layout, Sharded
from vicinal.collective.default.links import LinkArrays
from vicinal.collective.default.relations import LinkReading
from vicinal.encoding import ColumnEncoder
from vicinal.errors import DataWarning, InputError
from vicinal.files import PathLike
from vicinal.network import BLANK, Links, Network, class_key, match_classes
from vicinal.tables.edges import scan_edges
from vicinal.tables.frames import is_parquet, parquet_scan, reading_parquet
from vicinal.tables.header import name_key
from vicinal.tables.ids import ID_NAMES
from vicinal.tables.options import ReadOptions
from vicinal.tables.reader import read_network
from vicinal.tables.table import Remarks, Table, scan_table

_SAMPLE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class SpreadNetwork:
    """A network on a cluster."""

    network: Network
    """Its ids and labels, without columns or links."""
    sample: Network
    """Some rows, with their columns."""
    n_links: int
    encoder: ColumnEncoder
    features: Sharded
    links: Sharded
    reading: LinkReading


def read_spread(
    client: Any, nodes: PathLike, edges: PathLike, target: str, options: Mapping[str, Any]
) -> SpreadNetwork:
    """`options` are keywords of `read_network`."""
    text = ReadOptions(**{field.name: options[field.name] for field in fields(ReadOptions) if field.name in options})
    scan_nodes = partial(scan_table, options=text, expected=[target, *filter(None, [options.get("id")]), *ID_NAMES])
    layout, frames = _read_in_parts(client, sorted(client.nthreads()), nodes, scan_nodes)
    sample_frame = _sample(frames)
    node_options, edge_options = _shared_out(options, sample_frame.columns)
    sample = _in(nodes, read_network, sample_frame, target=target, task="classes", **node_options)
    encoder = ColumnEncoder.fit(sample.columns)
    as_sample = {"target_optional": True, "columns": encoder.kinds, "as_trained": sample.reading, "task": "classes"}
    parts = layout.each(partial(_in, nodes, _quietly, target=target, **node_options | as_sample), frames)
    features = layout.each(lambda part: encoder.transform(part.columns, n_rows=part.n_nodes), parts)
    network = _joined_nodes(nodes, layout.each(lambda part: replace(part, columns=()), parts).fetch(), layout)
    ids = layout.client.submit(pl.DataFrame, {network.id_name: network.ids}, pure=False)
    scan_links = partial(_scan_links, replace(text, sheet=options.get("edge_sheet")), options.get("ends") or ())
    links, reading, n_links, remarks = _read_links(
        layout, edges, scan_links, ids, edge_options | {"id": network.id_name}
    )
    # Each table's reading leaves empty what only the other one shows.
    remembered = {key: value for key, value in remarks.reading.items() if value not in (None, [], ())}
    remembered["ignore"] = [*sample.reading["ignore"], *remarks.reading["ignore"]]
    network = replace(
        network,
        reading=dict(sample.reading) | remembered,
        notes=(*sample.notes, *remarks.notes),
        warnings=(*sample.warnings, *remarks.warnings),
    )
    return SpreadNetwork(network, sample, n_links, encoder, features, links, reading)


def _read_links(
    layout: Layout, edges: PathLike, scan: Callable[..., Iterator[Table]], ids: Future, options: dict[str, Any]
) -> tuple[Sharded, LinkReading, int, Network]:
    """The links of each part, how they are read, their number, and an empty network with the reader's remarks."""
    readers, frames = _read_in_parts(layout.client, layout.addresses, edges, scan, ids)
    read = partial(_in, edges, _quietly, **options)
    remarks = layout.submit(0, lambda *tables: _emptied(read(*tables)), ids, _sample(frames)).result()
    read = partial(read, target_optional=True, as_trained=remarks.reading)
    found = [readers.submit(part, read, ids, frame) for part, frame in enumerate(frames.blocks)]
    reports = readers.each(lambda part: (len(part.links), part.warnings), Sharded(readers, found)).fetch()
    remarks = replace(remarks, warnings=tuple(dict.fromkeys(text for _, texts in reports for text in texts)))
    for text in remarks.warnings:
        warnings.warn(text, DataWarning, stacklevel=2)
    local = [
        layout.submit(part, _gathered, ids, [readers.submit(k, _touching, each, rows) for k, each in enumerate(found)])
        for part, rows in enumerate(layout.parts)
    ]
    reading = layout.submit(
        0, lambda part, rows: LinkReading.fit(part, part.adjacency(), rows), local[0], layout.parts[0]
    ).result()
    arrays = [layout.submit(part, _link_arrays, local[part], reading, rows) for part, rows in enumerate(layout.parts)]
    return Sharded(layout, arrays), reading, sum(count for count, _ in reports), remarks


def _read_in_parts(
    client: Any, addresses: Any, path: PathLike, scan: Callable[..., Iterator[Table]], *context: Future
) -> tuple[Layout, Sharded]:
    """Each worker's range of rows, as a frame."""
    where = os.fspath(Path(path).expanduser().absolute())
    n_rows = client.submit(_count_rows, where, scan, *context, pure=False).result()
    if not n_rows:
        raise InputError(f"{path} has no rows. A cluster needs nodes and links.")
    n_parts = min(len(addresses), n_rows)
    layout = Layout(client, addresses, np.arange(n_parts + 1) * n_rows // n_parts)
    return layout, Sharded(
        layout, [layout.submit(k, _rows, where, rows, scan, *context) for k, rows in enumerate(layout.parts)]
    )


def _count_rows(path: str, scan: Callable[..., Iterator[Table]], *context: Any) -> int:
    if is_parquet(Path(path)):
        with reading_parquet(Path(path)):
            return int(parquet_scan(Path(path)).select(pl.len()).collect().item())
    return sum(map(len, scan(path, *context)))


def _rows(path: str, rows: slice, scan: Callable[..., Iterator[Table]], *context: Any) -> pl.DataFrame:
    """Parquet is read only where it is wanted. Text is streamed from its start, keeping these rows alone."""
    if is_parquet(Path(path)):
        with reading_parquet(Path(path)):
            return parquet_scan(Path(path)).slice(rows.start, rows.stop - rows.start).collect()
    kept, start = [], 0
    for batch in scan(path, *context):
        position = np.arange(start, start := start + len(batch))
        kept.append(batch.cells.filter((rows.start <= position) & (position < rows.stop)))
        if start >= rows.stop:
            break
    return pl.concat(kept, how="diagonal")


def _scan_links(options: ReadOptions, ends: Any, path: str, ids: pl.DataFrame) -> Iterator[Table]:
    return scan_edges(path, options, ends.split(",") if isinstance(ends, str) else ends, ids, Remarks())


def _sample(frames: Sharded) -> pl.DataFrame:
    share = min(_SAMPLE_ROWS / len(frames), 1)
    samples = frames.layout.each(lambda frame: frame.sample(int(np.ceil(share * len(frame))), seed=0), frames)
    return pl.DataFrame(pl.concat(samples.fetch()))


def _shared_out(options: Mapping[str, Any], node_columns: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for reading each table without the other."""
    keys = set(map(name_key, node_columns))
    for_nodes, for_edges = dict(options), dict(options)
    for side, of_nodes in ((for_nodes, True), (for_edges, False)):
        side["ignore"] = [name for name in options.get("ignore", ()) if (name_key(name) in keys) == of_nodes]
        kinds = options.get("columns") or {}
        side["columns"] = {name: kind for name, kind in kinds.items() if (name_key(name) in keys) == of_nodes}
    return for_nodes, for_edges


def _in(path: PathLike, read: Callable[..., Network], *tables: Any, **options: Any) -> Network:
    try:
        return read(*tables, **options)
    except InputError as error:
        raise InputError(f"In a part of {path}, counting rows from its start: {error}") from None


def _quietly(*tables: Any, **options: Any) -> Network:
    """A worker's warnings would be lost in its log. The client issues those that the network keeps."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return read_network(*tables, **options)


def _emptied(network: Network) -> Network:
    nothing = np.empty(0, np.int32)
    return replace(network, ids=network.ids.clear(), labels=nothing, links=Links(nothing, nothing))


def _joined_nodes(path: PathLike, parts: list[Network], layout: Layout) -> Network:
    ids = pl.concat([part.ids for part in parts])
    if len(ids) != layout.starts[-1] or ids.n_unique() < len(ids):
        raise InputError(f"{path} has empty rows or an id more than once, which a cluster cannot read. Remove them.")
    spelt = {
        class_key(name): (name, value)
        for part in parts[::-1]
        for name, value in zip(part.classes, part.class_values or part.classes, strict=True)
    }
    classes, values = zip(*sorted(spelt.values()), strict=True) if spelt else ((), ())
    labels = [np.array([*match_classes(part.classes, classes), BLANK], np.int32)[part.labels] for part in parts]
    return replace(
        parts[0],
        ids=ids,
        labels=np.concatenate(labels),
        classes=classes,
        class_values=None if values == classes else values,
    )


def _touching(network: Network, rows: slice) -> Links:
    links = network.links
    ends = np.array([links.source, links.target])
    chosen = np.flatnonzero(((rows.start <= ends) & (ends < rows.stop)).any(axis=0))
    return Links(
        links.source[chosen],
        links.target[chosen],
        None if links.weight is None else links.weight[chosen],
        links.directed,
        tuple(column.take(chosen) for column in links.attributes),
        None if links.types is None else links.types.gather(chosen),
    )


def _gathered(ids: pl.DataFrame, parts: list[Links]) -> Network:
    """A network of all the nodes, with the links that touch one part."""
    first, types = parts[0], [part.types.cast(pl.String) for part in parts if part.types is not None]
    attributes = [
        replace(kind[0], values=pl.concat([column.values for column in kind]), cells=None)
        for kind in zip(*(part.attributes for part in parts), strict=True)
    ]
    links = Links(
        np.concatenate([part.source for part in parts]),
        np.concatenate([part.target for part in parts]),
        None if first.weight is None else np.concatenate([part.weight for part in parts]),
        first.directed,
        tuple(attributes),
        pl.concat(types) if types else None,
    )
    return Network(ids=ids.to_series(), links=links, labels=np.full(len(ids), BLANK, np.int32), classes=())


def _link_arrays(network: Network, reading: LinkReading, rows: slice) -> LinkArrays:
    return LinkArrays.of(network, reading).rows(np.arange(rows.start, rows.stop)).lean()
