"""A workbook's sheet as tab-separated text, so that it is read by the rules for text."""

import io
import zipfile
from typing import Any

from recbench.core.errors import InputError
from recbench.readers.formats.files import ZIP_START, File, is_workbook
from recbench.readers.formats.layout import HEADER_WITHIN, CountNames

# A spreadsheet keeps fifteen digits.
_EXACT = 1e15


def read_sheet(file: File, content: bytes, named: CountNames) -> tuple[str, bytes]:
    """The name and text of the only sheet that has cells, or else of the one with such columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if content.startswith(ZIP_START):
            _require_workbook(file, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        cells = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is a damaged or locked workbook ({error}).") from None
    sheets = {
        name: [list(map(_as_text, row)) for row in rows] for name, rows in cells.items() if rows
    }
    if not sheets:
        raise InputError(f"{file} is empty.")
    names = [name for name, rows in sheets.items() if max(map(named, rows[:HEADER_WITHIN])) > 1]
    if len(names := names or list(sheets)) > 1:
        both = " or ".join(map(repr, names[:5]))
        raise InputError(f"{file}: the sheet to read could be {both}. Save that one alone.")
    return names[0], "".join("\t".join(row) + "\n" for row in sheets[names[0]]).encode()


def _require_workbook(file: File, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not is_workbook(archive.namelist()):
            raise InputError(f"{file} is an archive inside an archive. Unpack it first.")
        file.check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(content))


def _as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value)) if abs(value) < _EXACT else f"{value:.14e}"
    text = " ".join(str(value).replace("\t", " ").splitlines())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
