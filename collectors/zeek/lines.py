"""Lines of a Zeek log, TSV or JSON, to rows."""

import re

import msgspec

from corrobot.collectors.zeek.rows import Row

MAX_LINE = 65_536  # bytes; the package cuts every name to a few hundred

_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|\\)")
_TEXT_COLUMNS = ("node", "topic", "msg_type", "endpoint", "method", "msg", "detail")
_from_json = msgspec.json.Decoder(Row).decode


def _unescape(field: bytes) -> bytes:
    return _ESCAPE.sub(lambda match: bytes.fromhex(match[1].decode()) if match[1] else b"\\", field)


class LineParser:
    """Reads one log from its start, since a TSV log's header says how to read the rest."""

    def __init__(self) -> None:
        self.columns: list[str] = []
        self._separator = "\t"
        self._absent = {"#unset_field": "-", "#empty_field": "(empty)"}

    def parse(self, line: bytes) -> Row | None:
        """Return None for a header or a blank line. Raises ValueError for a damaged one."""
        if len(line) > MAX_LINE:
            raise ValueError(f"the line is longer than {MAX_LINE} bytes")
        line = line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
        if not line:
            return None
        try:
            if line.startswith(b"{"):
                return _from_json(line)
            if line.startswith(b"#"):
                self._read_header(line)
                return None
            return self._read_fields(line.decode())
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(str(error)) from error

    def _read_header(self, line: bytes) -> None:
        if line.startswith(b"#separator "):
            self._separator = _unescape(line.removeprefix(b"#separator ")).decode() or "\t"
            return
        key, *values = line.decode().split(self._separator)
        if key == "#fields":
            self.columns = values
        elif key in self._absent and values:
            self._absent[key] = values[0]

    def _read_fields(self, line: str) -> Row:
        values = line.split(self._separator)
        if len(values) != len(self.columns):
            raise ValueError(f"the line has {len(values)} columns and the header {len(self.columns)}")
        absent = tuple(self._absent.values())
        fields: dict[str, str | bool] = {
            column: value for column, value in zip(self.columns, values, strict=True) if value not in absent
        }
        for column in "encrypted", "present":
            if column in fields:
                fields[column] = fields[column] == "T"
        if "\\" in line:
            for column in fields.keys() & _TEXT_COLUMNS:
                fields[column] = _unescape(str(fields[column]).encode()).decode()
        return msgspec.convert(fields, Row, strict=False)
