"""Invented JSON files that are one object each: a record, or rows with something to say about them all."""

import json
from datetime import date

import pytest
from generated import Generated

from assay import AssayError
from assay.record import published_records


def files(**documents):
    return {f"{name}.json": json.dumps(document) for name, document in documents.items()}


def tables(book):
    return sorted(published_records(book.out)["bronze"].loads)


def order(n, lines=1, **more):
    return {"id": n, "shop": f"s{n}", "items": n * 2, "lines": [{"sku": "a"}] * lines, **more}


def test_a_file_for_each_record_gives_what_json_lines_would(tmp_path):
    orders = [order(1), order(2, 2, to={"city": "Rome"}), order(3, 0, to=None)]
    apart = Generated(tmp_path / "a", files(**{f"sale_{each['id']}": each for each in orders})).run()
    together = Generated(tmp_path / "b", {"sale.jsonl": "\n".join(map(json.dumps, orders))}).run()
    assert tables(apart) == ["sale"]
    assert apart.types("sale") == together.types("sale")
    assert apart.rows("sale") == together.rows("sale")
    apart.deliver(files(sale_4=order(4, 0))).run()
    assert apart.query("SELECT id, to_city FROM silver.sale ORDER BY id") == [
        *[(1, None), (2, "Rome"), (3, None), (4, None)]
    ]


def test_records_of_other_things_stay_apart(tmp_path):
    given = files(customer_1={"id": 1, "plan": "a", "seats": 2}, supplier_1={"id": 1, "plan": "b", "vat": 3})
    assert tables(Generated(tmp_path, given).run()) == ["customer", "supplier"]


def readings(page, station, *values):
    rows = [{"hour": hour, "amount": value} for hour, value in enumerate(values)]
    return {"page": page, "data": rows, "about": {"station": station, "unit": "mm", "total": sum(values)}}


def test_each_row_gets_the_values_in_which_the_files_differ(tmp_path, capsys):
    book = Generated(tmp_path, files(rain_1=readings(1, "North", 3, 4), rain_2=readings(2, "South", 5)))
    assert "Not read from rain_1.json, rain_2.json: page, about.unit." in capsys.readouterr().out
    book.deliver(files(rain_3=readings(3, "West", 6))).run("[0-3]*")
    assert book.query("SELECT * EXCLUDE file_number FROM silver.rain ORDER BY ALL") == [
        (0, 3, "North", 7),
        (0, 5, "South", 5),
        (0, 6, "West", 6),
        (1, 4, "North", 7),
    ]
    assert "total" not in str(book.query("DESCRIBE gold.rain_summary"))  # it would count once for each row
    with pytest.raises(AssayError, match="rain_4.json has no column file.about.station"):
        book.deliver(files(rain_4={"data": [{"hour": 0, "amount": 1}]})).run()


def test_many_rows_under_an_id_stay_rows(tmp_path):
    given = files(**{f"sale_{n}": order(n, 60) for n in (1, 2)})
    book = Generated(tmp_path, given).run()
    assert book.query("SELECT file_id, count(*) FROM silver.sale GROUP BY 1 ORDER BY 1") == [(1, 60), (2, 60)]


def test_a_files_own_values_do_not_hide_that_files_overlap(tmp_path):
    lines = [{"day": f"2024-01-0{n}", "amount": n} for n in (1, 2, 3)]
    given = files(
        bank_1={"until": "2024-01-02", "rows": lines[:2]}, bank_2={"until": "2024-01-03", "rows": lines}
    )
    with pytest.raises(AssayError, match="Do the files overlap"):
        Generated(tmp_path / "a", given)
    book = Generated(tmp_path / "b", given, repeated_lines="skip").run()
    assert book.query("SELECT day FROM silver.bank ORDER BY 1") == [(date(2024, 1, n),) for n in (1, 2, 3)]


def test_an_empty_last_page_is_no_table(tmp_path):
    pages = files(p1={"next": "p2", "results": [{"id": 1}]}, p2={"next": None, "results": []})
    book = Generated(tmp_path, pages).deliver(files(p3={"next": None, "results": [{"id": 2}]})).run()
    assert (tables(book), book.rows("p")) == (["p"], [(1,), (2,)])
