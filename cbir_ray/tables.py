"""CSV tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from cbir_ray import limits
from cbir_ray.errors import InvalidError, NotFoundError, TooLargeError, UnsupportedError

# In order of preference: a column's name may hold a comma, but hardly a tab.
_SEPARATORS = "\t;|,"
# Other code pages are left out: in a table with one accented name, they cannot be told apart.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|count|average|mean|summe|gesamt|somme|totale|totaal)\s*:?",
    re.IGNORECASE,
)
_LINES_ABOVE_HEADER = 50
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_WORD = re.compile(r"[^\W\d_]{2}")
_DECIMAL = re.compile(r"[+-]?\d+(?:[,. ]\d{3})*([.,])\d+")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[,. '’])\d{3}((?P=mark)\d{3})*")


@dataclass(frozen=True)
class Row:
    """One row. Cells stay text, so an id such as 007 keeps its zeros."""

    table: str
    line: int
    cells: dict[str, str]
    """Trimmed cells by lower-cased column name. Empty cells are left out."""
    decimal_marks: set[str]
    """The decimal marks of the table's unambiguous numbers. They settle what 15.000 means."""

    def __getitem__(self, column: str) -> str:
        """Return a cell that must not be empty."""
        if column not in self.cells:
            raise self.error(f"the column '{column}' is empty")
        return self.cells[column]

    def get(self, column: str) -> str | None:
        return self.cells.get(column)

    def number(self, column: str) -> float:
        try:
            return parse_number(self[column], self.decimal_marks)
        except ValueError as error:
            raise self.error(f"in the column '{column}', {error}") from None

    def error(self, cause: str) -> InvalidError:
        """Make an error that names this row's table and line."""
        return InvalidError(f"{self.table}, line {self.line}: {cause}.")


def read_table(source: Path | bytes, required: Sequence[str], name: str = "The table") -> list[Row]:
    """Return the rows under the first line that names every `required` (lower-case) column.

    Empty rows, and rows of totals at the foot, are left out.
    """
    name = name if isinstance(source, bytes) else source.name
    lines = io.StringIO(read_text(source, name), newline="").readlines()
    try:
        above, separator = _find_header(lines, required, name)
        # An empty line is added at the end. If it is not read as an empty row, a quotation mark
        # was never closed.
        reader = csv.reader([*lines[above:], ""], delimiter=separator, skipinitialspace=True)
        columns = _column_names(next(reader))
        marks: set[str] = set()
        rows = [_row(name, above + reader.line_num, columns, cells, marks) for cells in reader]
    except csv.Error as error:
        raise InvalidError(f"{name} is not a CSV table: {error}.") from None
    # Spreadsheets write semicolons in countries where 15.000 may be fifteen thousand, so with no
    # other number to go by, it is ambiguous.
    if separator == ";" and not marks:
        marks.update(".,")
    if not rows or rows[-1].cells:
        start = rows[-2].line + 1 if len(rows) > 1 else above + 2
        raise InvalidError(f"{name}, line {start}: a quotation mark is never closed.")
    rows = [row for row in rows if row.cells]
    while rows and _is_total(rows[-1]):
        rows.pop()
    return rows


def parse_number(text: str, decimal_marks: Set[str] = frozenset()) -> float:
    """Read a number with a decimal point or comma. ValueError's text says what is wrong."""
    plain = re.sub(r"\s", " ", text.strip()).replace("−", "-")
    if grouped := _GROUPED.match(plain):
        mark, fraction = grouped["mark"], plain[grouped.end() :]
        whole = grouped[0].replace(mark, "")
        if mark in " '’" or grouped[0].count(mark) > 1 or fraction[:1] in (".", ","):
            plain = whole + fraction
        elif not fraction and decimal_marks and mark not in decimal_marks:
            plain = whole
        elif not fraction and (decimal_marks or {"."}) != {mark}:
            raise ValueError(f"'{text}' is ambiguous: write {whole} or {plain}0")
    plain = plain.replace(",", ".")
    if not _NUMBER.fullmatch(plain) or not math.isfinite(float(plain)):
        raise ValueError(f"'{text[:40]}' is not a number")
    return float(plain)


def read_text(source: Path | bytes, name: str) -> str:
    """Decode a text file as Windows, Excel or anything else saves it. Errors call it `name`."""
    import chardet

    data = read_bytes(source, name)
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        return data.decode(found["encoding"] or "")
    except (LookupError, UnicodeDecodeError):
        raise UnsupportedError(f"{name} is not text. Save it as text or 'CSV UTF-8'.") from None


def read_bytes(source: Path | bytes, name: str) -> bytes:
    """Read a file that someone named, unless it is past the limit. Errors call it `name`."""
    data = source if isinstance(source, bytes) else _first_bytes(source)
    if len(data) > limits.MAX_TABLE_BYTES:
        raise TooLargeError(f"{name} is larger than {limits.MAX_TABLE_BYTES >> 20} MB.")
    return data


def _first_bytes(path: Path) -> bytes:
    try:
        with path.expanduser().open("rb") as file:
            return file.read(limits.MAX_TABLE_BYTES + 1)
    except FileNotFoundError:
        raise NotFoundError(f"{path} does not exist.") from None
    except OSError as error:
        raise InvalidError(f"{path} cannot be read: {error.strerror}.") from None


def _find_header(lines: list[str], required: Sequence[str], name: str) -> tuple[int, str]:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for number, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        try:
            separator = sniffer.sniff(line[:4096].replace('"', ""), _SEPARATORS).delimiter
        except csv.Error:
            separator = ","
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if set(required) <= set(_column_names(cells)):
            return number, separator
    wanted = ", ".join(f"'{column}'" for column in required)
    raise InvalidError(f"{name} has no header line that names {wanted}.")


def _is_total(row: Row) -> bool:
    """Whether a row is a spreadsheet's summary: a word such as Total, and no other words."""
    first, *rest = row.cells.values()
    return bool(_TOTAL.fullmatch(first)) and not any(map(_WORD.search, rest))


def _column_names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _row(table: str, line: int, columns: list[str], cells: list[str], marks: set[str]) -> Row:
    row = Row(table, line, {}, marks)
    if any(cell.strip() for cell in cells[len(columns) :]):
        raise row.error("there are more cells than columns; quote any that holds the separator")
    for column, cell in zip(columns, map(str.strip, cells), strict=False):
        if column and cell and row.cells.setdefault(column, cell) != cell:
            raise row.error(f"two columns are named '{column}', and they disagree")
        if (decimal := _DECIMAL.fullmatch(cell)) and not _GROUPED.fullmatch(cell):
            marks.add(decimal[1])
    return row
