"""Writes a report's files in place of the last report's, and touches no others."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from run_config import SettingsError
from simulation.report.document import Document, Table
from simulation.report.formats.latex import as_latex, main_file
from simulation.report.formats.page import SIGNATURE, as_page
from simulation.report.formats.plain import as_csv, as_markdown, markdown_heading
from simulation.report.reading.documents import Unreadable, read

PAGE, FILES = "report.html", "report"
_MANIFEST, _LOCK, _DRAFT = ".written.json", ".lock", ".draft"


class _Manifest(BaseModel):
    """A file is ours while it has a name and a content that we wrote."""

    format_version: int = 1
    files: set[tuple[str, str]]


def write(document: Document, out: Path) -> Path:
    page, folder = out / PAGE, out / FILES
    document.name_parts()
    files = _files(document)
    try:
        if page.exists() and not page.read_bytes().startswith(SIGNATURE):
            raise _in_the_way(page)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            _renew(folder, files)
            _put(page, as_page(document, FILES), folder)
    except OSError as error:
        raise SettingsError(
            f"The report cannot be written: {error}. Choose another folder with --out."
        ) from None
    return page


def _files(document: Document) -> dict[str, bytes]:
    files: dict[str, str | bytes] = {**document.files, "tables.tex": main_file(document)}
    markdown = [markdown_heading(document)]
    for section in document.sections:
        files |= section.files
        for part in section.parts:
            if isinstance(part, Table):
                markdown.append(text := as_markdown(part))
                files[f"{part.name}.md"] = text
                files[f"{part.name}.csv"] = as_csv(part)
                files[f"{part.name}.tex"] = as_latex(part)
            else:
                files |= {f"{part.name}.svg": part.svg, f"{part.name}.pdf": part.pdf}
    files["tables.md"] = "\n".join(markdown)
    return {
        name: content.encode(errors="backslashreplace") if isinstance(content, str) else content
        for name, content in files.items()
    }


def _renew(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        before = (
            read(folder / _MANIFEST, _Manifest).files if (folder / _MANIFEST).exists() else set()
        )
    except Unreadable:
        raise _in_the_way(folder) from None
    names = files.keys() | {name for name, _ in before}
    present = {path.name: path for path in folder.iterdir() if path.name in names}
    ours = {name for name, path in present.items() if (name, _digest(path.read_bytes())) in before}
    if theirs := sorted(files.keys() & present.keys() - ours):
        raise _in_the_way(folder / theirs[0])

    after = {(name, _digest(content)) for name, content in files.items()}
    _record(folder, before | after)  # true wherever the writing is interrupted
    for name in ours - files.keys():
        present[name].unlink()
    for name, content in files.items():
        _put(folder / name, content, folder)
    _record(folder, after)


def _record(folder: Path, files: set[tuple[str, str]]) -> None:
    _put(folder / _MANIFEST, _Manifest(files=files).model_dump_json().encode(), folder)


def _put(path: Path, content: bytes, folder: Path) -> None:
    draft = folder / _DRAFT
    draft.unlink(missing_ok=True)
    draft.write_bytes(content)
    draft.replace(path)


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _in_the_way(path: Path) -> SettingsError:
    return SettingsError(
        f"{path} is your own, or was changed since the last report, and would be overwritten. "
        "Move it, or choose another folder with --out."
    )
