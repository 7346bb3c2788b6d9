"""`--junit`: a run's checks as JUnit XML, which CI servers show. It is made from what `run.json` holds."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from assay.core.errors import AssayError
from assay.core.files import write_text
from assay.core.formatting import Table
from assay.record.run_summary import RunCheck, RunSummary

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write(path: Path, run: RunSummary) -> None:
    """A case for each check, and one more if something other than these stopped the run."""
    suite = Element(
        "testsuite", name=run["workbook"], timestamp=run["started_at"][:19], time=str(run["seconds"])
    )
    suite.extend(map(_case, run["checks"]))
    failure = run["failure"]
    if failure and not (failure["is_check"] and any(check["status"] == "fail" for check in run["checks"])):
        case = SubElement(suite, "testcase", classname=run["workbook"], name=failure["notebook"])
        kind, text = (
            "failure" if failure["is_check"] else "error",
            f"{failure['message']}\n{failure['where']}",
        )
        SubElement(case, kind, message=text.strip().partition("\n")[0]).text = text
    _save(path, suite)


def write_not_started(path: Path) -> None:
    """So that the file never tells of an earlier run, even if this one finds no workbook."""
    suite = Element("testsuite", name="assay")
    case = SubElement(suite, "testcase", classname="assay", name="run")
    SubElement(case, "error", message="The run was refused or killed before its first notebook.")
    _save(path, suite)


def _case(check: RunCheck) -> Element:
    """JUnit has no warnings, so one is a case that passes and has something to say."""
    case = Element("testcase", classname=check["table"], name=check["name"])
    evidence = check["groups"] or check["sample"]
    text = check["detail"] + (f"\n{Table(**evidence)!r}" if evidence and evidence["rows"] else "")
    if check["status"] == "fail":
        SubElement(case, "failure", message=check["detail"]).text = text
    elif check["status"] == "empty":
        SubElement(case, "skipped", message=check["detail"])
    elif check["status"] == "warn":
        SubElement(case, "system-out").text = f"Warning: {text}"
    return case


def _save(path: Path, suite: Element) -> None:
    tags = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    counts = {name: str(len(suite.findall(tag))) for name, tag in tags.items()}
    suite.attrib |= counts
    suites = Element("testsuites", counts)
    suites.append(suite)
    ElementTree.indent(suites)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(suites, encoding="unicode"))
    try:
        if path.exists() and not path.is_file():
            example = path / "junit.xml" if path.is_dir() else "junit.xml"
            raise AssayError(f"--junit: {path} is not a file. Give it one, such as {example}")
        write_text(path, f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n')
    except OSError as error:
        cause = f"{error.filename} is no folder" if isinstance(error, FileExistsError) else error.strerror
        raise AssayError(f"--junit: {path} cannot be written: {cause}.") from None
