"""History in the formats whose rows do not simply carry their file's name. All of it is invented."""

import openpyxl

import assay
from assay.checks import row_count
from assay.record import published_records
from assay.sources import Sheets, XmlRows, forgetting


def spreadsheet(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, key in sheets.items():
        sheet = book.create_sheet(name)
        sheet.append(["id", "amount"])
        sheet.append([key, 5])
    book.save(path)


def build(inbox, layout):
    inbox.fetch(files={"orders": "day_*"})
    bronze = assay.open_layer("bronze", inbox.out)
    bronze.load("orders", ["id", "amount"], layout, history=True)
    bronze.check("orders", row_count(min_value=0))
    bronze.publish()
    return bronze


def test_the_sheets_of_a_file_are_kept_renamed_ordered_and_forgotten_with_it(inbox):
    spreadsheet(inbox.folder / "day_2.xlsx", North=1, South=2)
    spreadsheet(inbox.folder / "day_3.xlsx", North=3)
    build(inbox, Sheets())
    inbox.archive("day_2.xlsx")
    (inbox.folder / "day_3.xlsx").rename(inbox.folder / "Day_3.xlsx")
    spreadsheet(inbox.folder / "day_10.xlsx", North=4)
    labels = ["day_2.xlsx [North]", "day_2.xlsx [South]", "Day_3.xlsx [North]", "day_10.xlsx [North]"]
    assert build(inbox, Sheets()).file_names == labels
    assert inbox.rows(columns="id, file") == [*zip("1234", labels, strict=True)]
    record = published_records(inbox.out)["bronze"]
    assert [(e["status"], e["rows"]) for e in record.ledger] == [("kept", 2), ("unchanged", 1), ("new", 1)]
    assert build(inbox, Sheets()).record.fingerprints == record.fingerprints
    forgetting.request(inbox.out, record, ["day_2.xlsx"])
    build(inbox, Sheets())
    assert inbox.rows(columns="id") == [("3",), ("4",)]


def test_xml_has_a_history_too(inbox):
    for day in (1, 2):
        inbox.archive()
        (inbox.folder / f"day_{day}.xml").write_text(f'<orders><row id="{day}"/></orders>')
        build(inbox, XmlRows("orders", "orders.xml"))
    assert inbox.rows() == [("1", None, "day_1.xml"), ("2", None, "day_2.xml")]


def test_a_renamed_attribute_is_read_or_named(inbox):
    def warnings(layout):
        return [check["detail"] for check in build(inbox, layout).record.checks if check["status"] == "warn"]

    (inbox.folder / "day_1.xml").write_text('<orders><row _id="9" id="1" Amount="5"/></orders>')
    assert warnings(XmlRows("orders")) == [] and inbox.rows(columns="id, amount") == [("1", "5")]
    (inbox.folder / "day_2.xml").write_text('<orders><row id="2" sum="6"/></orders>')
    (warning,) = warnings(XmlRows("orders"))
    assert warning.startswith("No row of day_2.xml has amount.")
    assert warnings(XmlRows("orders", optional=["amount"])) == []
