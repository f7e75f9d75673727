"""Delimited text, plain or compressed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from charset_normalizer import from_bytes

from olsaudit.errors import AuditError
from olsaudit.inputs import cells
from olsaudit.inputs.grid import HEAD_ROWS, build_table, find_header
from olsaudit.inputs.table import Table, positions
from olsaudit.spec import Source

DELIMITERS = ",;\t| "
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def _unzip(content: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
    if len(members) != 1:
        raise AuditError(f"the archive holds {len(members)} files", "Unpack the one to audit.")
    return archive.read(members[0])


DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
    ".zst": lambda content: pa.input_stream(pa.py_buffer(content), compression="zstd").read(),
}


def _decode(content: bytes, encoding: str) -> str:
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff")
    best = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if best is None:
        raise AuditError(
            "the file is not UTF-8, UTF-16 or Windows-1252 text",
            'Name its encoding at the top of the spec, as in encoding = "cp1250".',
        )
    return str(best).removeprefix("\ufeff")


def read_delimited(path: Path, wanted: Collection[str] | None, source: Source) -> Table:
    text = _decode(DECOMPRESS.get(path.suffix.lower(), bytes)(path.read_bytes()), source.encoding)
    head = [line.group() for line in islice(LINE.finditer(text), HEAD_ROWS)]
    splits = {d: [_split(line, d) for line in head] for d in DELIMITERS}
    headers = {d: find_header(rows, wanted) for d, rows in splits.items()}
    # Names found come first; spaces are the last resort, since names and titles hold them too.
    delimiter = max(
        DELIMITERS, key=lambda d: (headers[d][0], d != " " and headers[d][1] > 1, headers[d][1])
    )
    top = headers[delimiter][2]
    rows = [row for row in splits[delimiter][top + 1 :] if any(row)]
    if not rows:
        raise AuditError("the file has no rows of data", "Check that it is the right file.")
    header, body = splits[delimiter][top], text[sum(map(len, head[: top + 1])) :]
    if delimiter == " ":
        body = re.sub(r'(?m)("[^"]*")|^ +| +(?=[ \r]|$)', r"\1", body)
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width == len(header) + 1 and any(row[-1].strip() for row in rows if len(row) == width):
        header = _name_row_names(header, head[top])
    used = sorted({0, *positions(wanted, header)})
    # R quotes every string, the header's too, so there a bare NA is missing.
    quotes_text = head[top].count('"') >= 2 * len(header) - 2 > 0
    raw, lines = _parse(body.encode(), delimiter, width, used, quotes_text, top + 2)
    decimal = source.decimal or cells.decimal_mark(rows) or ("." if delimiter == "," else None)
    return build_table(header, raw, lines, decimal, source.missing)


def _split(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _name_row_names(header: list[str], line: str) -> list[str]:
    """R's write.table gives its row names no header; it is known by its quotes."""
    if not line.startswith('"'):
        raise AuditError(
            f"the rows have {len(header) + 1} fields but the header has {len(header)} names",
            "Add the missing name to the header.",
        )
    return ["", *header]


def _parse(
    body: bytes, delimiter: str, width: int, used: list[int], quotes_text: bool, first_line: int
) -> tuple[dict[int, pa.Array], np.ndarray]:
    """The used columns as text, and each row's line."""
    irregular: list[arrow_csv.InvalidRow] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        irregular.append(row)
        return "skip"

    names = [str(i) for i in used]
    parsed = arrow_csv.read_csv(
        pa.BufferReader(body),
        arrow_csv.ReadOptions(
            column_names=[str(i) for i in range(width)], use_threads=False, block_size=1 << 24
        ),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=names,
            include_missing_columns=True, null_values=["NA"], strings_can_be_null=quotes_text,
            quoted_strings_can_be_null=False,
        ),
    )  # fmt: skip
    for row in irregular:
        if not _is_remark(row.text, delimiter):
            raise AuditError(
                f"this line has {row.actual_columns} fields where the others have {width}",
                "Mend or delete it. Text that holds the delimiter needs quotes round it.",
                where=f"line {first_line + row.number - 1}",
            )
    lines = np.delete(np.arange(len(parsed) + len(irregular)), [r.number - 1 for r in irregular])
    return {i: parsed[str(i)] for i in used}, lines + first_line


def _is_remark(line: str, delimiter: str) -> bool:
    """Blank, a comment, or a note in one cell: anything but a damaged row of data."""
    filled = [cell for cell in _split(line.replace("\n", " "), delimiter) if cell.strip(" \t\x1a")]
    return not filled or line.startswith("#") or (len(filled) == 1 and " " in filled[0].strip())
