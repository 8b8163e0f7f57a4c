"""YAML to the schema.

The schema, not YAML, decides each value's type: YAML alone would read the MAC 10:20:30:40:50:59
and the name 007 as numbers, and the site NO as false.
"""

import difflib
import os
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NoReturn, Union, get_args, get_origin

import msgspec
import yaml
from msgspec import Meta, structs

from corrobot.collectors.errors import InputError
from corrobot.config.schema import Config, Section

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_VALUES = 100_000  # with aliases expanded
MAX_SECRET_BYTES = 65_536

_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_QUOTED_WORD = re.compile(
    r" '[\w!-]{2,}'"
)  # an alias or a tag, which may be a password that starts with * or !
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_fields = cache(structs.fields)
_SHAPES = {
    yaml.ScalarNode: "a single value",
    yaml.SequenceNode: "a list",
    yaml.MappingNode: "keys and values",
}


class _Composer(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def load(path: Path | str, unused: Collection[str] = ()) -> Config:
    """Read a config file. Secrets under the keys in `unused`, such as `kibana`, need not be available."""
    path = Path(path)
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a config file may have at most {MAX_BYTES:,} bytes")
    try:
        root = yaml.compose(content, _Composer)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = _QUOTED_WORD.sub("", ", ".join(filter(None, (error.context, error.problem))))
        hint = "; indent with spaces, not tabs" if r"'\t'" in problem else ""
        hint += "; the file has no-break spaces, which YAML takes for text" if b"\xc2\xa0" in content else ""
        raise InputError(f"{path}, line {line}: not valid YAML: {problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{path}: unreadable character at position {error.position}; save it as UTF-8"
        ) from None
    if root is None:
        raise InputError(f"{path}: the file is empty")
    config: Config = _Reader(path, unused).read(root, Config, "")
    if config.output.spool is None:
        spool = f"{path.absolute().with_suffix('')}.spool"
        config = structs.replace(config, output=structs.replace(config.output, spool=spool))
    return config


class _Reader:
    def __init__(self, path: Path, unused: Collection[str]) -> None:
        self.path = path
        self.unused = tuple(unused)
        self.values = 0

    def refuse(self, node: yaml.Node, key: str, problem: str) -> NoReturn:
        where = f"{self.path}, line {node.start_mark.line + 1}"
        raise InputError(": ".join(filter(None, (where, key, problem)))) from None

    def read(self, node: yaml.Node, kind: Any, key: str) -> Any:
        self.count(node)
        if get_origin(kind) in (Union, UnionType):
            kind = next(option for option in get_args(kind) if option is not NoneType)
        if get_origin(kind) is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            return tuple(self.read(item, get_args(kind)[0], f"{key}[{i}]") for i, item in enumerate(items))
        if get_origin(kind) is dict:
            names, values = get_args(kind)
            return {
                self.read(label, names, key): self.read(value, values, f"{key}.{name}")
                for name, (label, value) in self.entries(node, key).items()
            }
        if isinstance(kind, type) and issubclass(kind, Section):
            return self.section(node, kind, key)
        return self.scalar(node, kind, key)

    def count(self, node: yaml.Node) -> None:
        self.values += 1
        if self.values > MAX_VALUES:
            self.refuse(node, "", f"more than {MAX_VALUES:,} values, with aliases expanded")

    def expect(self, node: yaml.Node, shape: type[yaml.Node], key: str) -> None:
        if not isinstance(node, shape):
            self.refuse(node, key, f"expected {_SHAPES[shape]}, got {_SHAPES[type(node)]}")

    def entries(self, node: yaml.Node, key: str, depth: int = 0) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values by name, with `<<` merged in."""
        self.expect(node, yaml.MappingNode, key)
        if depth > MAX_DEPTH:
            self.refuse(node, key, f"merged more than {MAX_DEPTH} deep")
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for label, value in node.value:
            self.count(label)
            self.expect(label, yaml.ScalarNode, key)
            if label.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.entries(source, key, depth + 1) | merged
            elif label.value in own:
                first = own[label.value][0].start_mark.line + 1
                self.refuse(label, key, f"{label.value} is given twice, first on line {first}")
            else:
                own[label.value] = label, value
        return merged | own

    def section(self, node: yaml.Node, kind: type[Section], key: str) -> Section:
        fields = {field.name: field for field in _fields(kind)}
        values = {}
        for name, (label, value) in self.entries(node, key).items():
            if name not in fields:
                close = difflib.get_close_matches(name[:100].lower(), fields, n=1)
                hint = f"did you mean {close[0]}?" if close else f"expected one of {', '.join(fields)}"
                # "password:hunter2", with no space, is one key to YAML.
                self.refuse(label, key, f"unknown key {name.partition(':')[0][:100]!r}; {hint}")
            if value.tag != _NULL:
                values[name] = self.read(value, fields[name].type, f"{key}.{name}".lstrip("."))
        for name, field in fields.items():
            if field.required and name not in values:
                self.refuse(node, key, f"{name} is missing")
        try:
            return kind(**values)
        except ValueError as error:
            self.refuse(node, key, str(error))

    def scalar(self, node: yaml.Node, kind: Any, key: str) -> Any:
        self.expect(node, yaml.ScalarNode, key)
        meta: Meta = get_args(kind)[1] if get_origin(kind) is Annotated else Meta()
        extra = meta.extra or {}
        if extra.get("secret") and key.startswith(self.unused):
            return "unused"
        if node.tag.startswith("!"):
            self.refuse(node, key, "a value that starts with ! needs quotes")
        if node.value.startswith(tuple("\u2018\u201c\u201e")) and getattr(node, "style", None) is None:
            self.refuse(node, key, "expected plain quotes, got typographic ones")
        text = _REFERENCE.sub(lambda match: self.look_up(match, node, key), node.value)
        try:
            if kind is bool:
                return yaml.SafeLoader.bool_values[text.lower()]
            value = msgspec.convert(text, kind, strict=False)
        except (KeyError, msgspec.ValidationError):
            expected = meta.description or ("true or false" if kind is bool else f"one of {', '.join(kind)}")
            got = "" if extra.get("secret") or "@" in node.value else f", got {node.value[:100]!r}"
            self.refuse(node, key, f"expected {expected}{got}")
        return str(self.resolve(value, node, key)) if extra.get("path") else value

    def resolve(self, name: str, node: yaml.Node, key: str) -> Path:
        if "\0" in name:
            self.refuse(node, key, "a path cannot hold a null character")
        return self.path.absolute().parent / os.path.expanduser(name)  # noqa: PTH111 (Path's raises)

    def look_up(self, match: re.Match[str], node: yaml.Node, key: str) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if not name.startswith("file:"):
            if not os.environ.get(name):
                self.refuse(node, key, f"the environment variable {name} is not set")
            return os.environ[name].rstrip("\r\n")
        path = self.resolve(name.removeprefix("file:"), node, key)
        try:
            with path.open(encoding="utf-8-sig") as file:
                content = file.read(MAX_SECRET_BYTES + 1)
        except OSError as error:
            self.refuse(node, key, f"{path}: {error.strerror}")
        except UnicodeDecodeError:
            self.refuse(node, key, f"{path}: save it as UTF-8")
        if len(content) > MAX_SECRET_BYTES:
            self.refuse(node, key, f"{path}: a secret may have at most {MAX_SECRET_BYTES:,} characters")
        return content.rstrip("\n")
