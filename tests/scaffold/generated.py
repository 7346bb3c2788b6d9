"""Writing a workbook from invented files, and running its cells without a kernel."""

import io
import re
import zipfile
from contextlib import chdir

import nbformat
import openpyxl

from assay.notebook.templating import render
from assay.record import published_records
from assay.scaffold.choices import Choices
from assay.scaffold.creating import create
from support import query


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def skipped(book, table):
    lines = published_records(book.out)["bronze"].loads[table]["skipped"]
    return [(line["line"], line["text"], line["reason"]) for line in lines]


class Generated:
    def __init__(self, home, files=(), source=None, **choices):
        self.data, self.folder, self.out = source or home / "data", home / "book", home / "out"
        self.deliver(dict(files))
        create(self.folder, self.data, Choices(**choices))

    def deliver(self, files):
        for name, content in files.items():
            (self.data / name).parent.mkdir(parents=True, exist_ok=True)
            (self.data / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def cells(self, pattern="*"):
        paths = sorted(self.folder.glob(f"notebooks/{pattern}.ipynb"))
        return [cell for path in paths for cell in nbformat.read(path, as_version=4).cells]

    def edit(self, notebook, pattern, replacement):
        path = self.folder / "notebooks" / f"{notebook}.ipynb"
        content = nbformat.read(path, as_version=4)
        for cell in (cell for cell in content.cells if cell.cell_type == "code"):
            cell.source = re.sub(pattern, replacement, cell.source)
        nbformat.write(content, path)
        return self

    def run(self, notebooks="[012]*"):
        names = {}
        with chdir(self.folder / "notebooks"):
            for cell in self.cells(notebooks):
                if cell.cell_type != "code":
                    continue
                if cell.source.startswith("%%sql"):
                    opened = names.get("db") or names.get("gold") or names["silver"]
                    opened.execute(render(cell.source.removeprefix("%%sql"), {}))
                else:
                    exec(cell.source, names)
                    names["out"] = self.out
        return self

    def query(self, sql):
        return query(self.out, sql)

    def rows(self, table):
        return self.query(f"FROM silver.{table} ORDER BY ALL")

    def types(self, table):
        return {name: kind for name, kind, *_ in self.query(f"DESCRIBE silver.{table}")}
