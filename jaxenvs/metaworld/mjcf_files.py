"""The files that a part is read from, and whether they have been edited since."""

import hashlib
import html
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_recorded: ContextVar[list["Source"]] = ContextVar("recorded")


@dataclass(frozen=True)
class Source:
    """An MJCF file and then every file that it draws on, each with its digest when it was read."""

    files: tuple[tuple[Path, str], ...]

    def check_is_current(self) -> None:
        for path, digest in self.files:
            if path.is_file() and _file_digest(path) != digest:  # a temporary file may be gone
                raise ValueError(
                    f"{path} was edited after from_mjcf read it, so the part is out of date. Call"
                    " from_mjcf again. Inside the task's parts() it runs at every make."
                )


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def attribute_values(text: str, attribute: str, element: str = r"\w+") -> list[str]:
    """Found by pattern, since MuJoCo accepts files that a strict XML parser does not."""
    pattern = rf"""<{element}\s(?:[^<>"']|"[^"]*"|'[^']*')*?\b{attribute}\s*=\s*(["'])(.*?)\1"""
    text = re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL)
    return [html.unescape(value) for _, value in re.findall(pattern, text, re.DOTALL)]


def models(path: Path) -> dict[Path, list[Path]]:
    """The file, then each `<model>` that it attaches, with the files that make up each."""
    files = [path]
    attached: dict[Path, list[Path]] = {}
    for file in files:
        text = read(file)
        files += [x for x in _linked(text, "include", path, file) if x not in files]
        for model in _linked(text, "model", path, file):
            if model.suffix != ".mjb" and model not in files:
                attached |= models(model)
    return {path: files} | attached


def _linked(text: str, element: str, model: Path, file: Path) -> Iterator[Path]:
    """MuJoCo looks beside the model first, and then beside the file that has the link."""
    for name in attribute_values(text, "file", element):
        places = (Path(os.path.normpath(x.parent / name.replace("\\", "/"))) for x in (model, file))
        yield from [place for place in places if place.is_file()][:1]


def record(models: Mapping[Path, Sequence[Path]], model: Any) -> Source:
    """The source of a compiled model. Its meshes count too, since masses follow from them."""
    assets = [Path(name) for name in sorted(os.fsdecode(model.paths).split("\0"))]
    files = [*(file for own in models.values() for file in own), *assets]
    source = Source(tuple((file, _file_digest(file)) for file in files if file.is_file()))
    _recorded.get([]).append(source)
    return source


@contextmanager
def recording() -> Iterator[list[Source]]:
    """A list of the sources that are read meanwhile."""
    token = _recorded.set([])
    try:
        yield _recorded.get()
    finally:
        _recorded.reset(token)


def digests(sources: Sequence[Source]) -> dict[str, str]:
    """A digest by file name. Files of one name in different folders share theirs."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for source in dict.fromkeys(sources):
        by_name[source.files[0][0].name] += [digest for _, digest in source.files]
    return {name: hashlib.sha256("".join(x).encode()).hexdigest() for name, x in by_name.items()}


def _file_digest(path: Path) -> str:
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    return hashlib.sha256(re.sub(rb"\r\n?", b"\n", content)).hexdigest()
