"""A table of pairs, which a batch edits and an evaluation scores."""

import csv
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

from rafswap.errors import OptionError


@dataclass(frozen=True)
class Pair:
    name: str  # its result's, perhaps without an extension
    source: Path
    target: Path
    cells: dict[str, str]  # all of its row, by the columns' names in lower case
    folder: Path  # the table's, from which its paths lead
    fault: str = ""  # why its row cannot be used


def located(cell: str, folder: Path) -> Path:
    return folder / (cell if "\0" in cell else os.path.expanduser(cell))  # noqa: PTH111 (Path's fails on "~a.jpg")


def read_rows(table: Path) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, with their lines. Spreadsheets separate by commas, semicolons or tabs."""
    try:
        text = table.read_text("utf-8-sig")
        header = text.lstrip().partition("\n")[0]
        if hint := re.fullmatch(r'"?sep=(.)"?[,;\t ]*', header, re.IGNORECASE):  # Excel's way to name the separator
            text = text.replace(header, "", 1)
        reader = csv.reader(
            io.StringIO(text), delimiter=hint[1] if hint else max(",;\t", key=header.count), skipinitialspace=True
        )
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except OSError as error:
        raise OptionError(f"Could not read {table}: {error.strerror}.") from error
    except (UnicodeError, csv.Error) as error:
        raise OptionError(f"{table} is not a CSV file in UTF-8. Save it as one. ({error})") from error


def read_pairs(table: Path, source_role: str = "source") -> list[Pair]:
    """`source_role` is another name for the source's column."""
    (_, header), *rows = read_rows(table) or [(0, [])]
    columns = ["source" if cell.lower() == source_role else cell.lower() for cell in header]
    if columns.count("source") != 1 or columns.count("target") != 1 or columns.count("name") > 1:
        raise OptionError(
            f"The first row of {table} must name the columns {source_role} and target once. It is {header}."
        )
    if not rows:
        raise OptionError(f"{table} lists no pairs.")

    pairs, taken = [], set()
    for line, row in rows:
        cells = dict(zip(columns, row, strict=False))
        source, target = (located(cells.get(column, ""), table.parent) for column in ("source", "target"))
        name, fault = cells.get("name") or f"{source.stem}_{target.stem}", ""
        if not cells.get("name") and name.casefold() in taken:
            name += f"_{line}"
        taken.add(name.casefold())
        if not (cells.get("source") and cells.get("target")):
            fault = f"needs both a {source_role} and a target"
        elif any(row[len(columns) :]):
            fault = "has more cells than the first row. Put quotes around a cell that holds the separator"
        elif cells.get("name") and re.search(r"[/\\:\0-\x1f]", name):
            fault = f"has the name {name!r}. Give a file's name, without a folder"
        pairs.append(Pair(name, source, target, cells, table.parent, fault and f"Line {line} of {table.name} {fault}."))
    return pairs
