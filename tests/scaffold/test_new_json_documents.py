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
    return {"page": page, "data": rows, "about": {"station": station, "unit": "mm", "depth": sum(values)}}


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
    assert "depth" not in str(book.query("DESCRIBE gold.rain_summary"))  # it would count once for each row
    book.deliver(files(rain_4={"data": [{"hour": 0, "amount": 1}]})).run("[01]*")
    assert book.query('SELECT "file.about.station" FROM bronze.rain WHERE amount = 1') == [(None,)]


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


def page(*ids, **beside):
    return {**beside, "data": [{"id": n, "amount": n} for n in ids]}


def warnings(book):
    return [
        check["detail"] for check in published_records(book.out)["bronze"].checks if check["status"] == "warn"
    ]


@pytest.mark.parametrize("history", [False, True])
def test_a_value_that_was_the_same_in_the_first_files_warns_when_it_differs(tmp_path, history):
    book = Generated(
        tmp_path, files(pay_1=page(1, currency="EUR", page=1, at="10:00")), history=history
    ).run()
    assert not warnings(book.deliver(files(pay_2=page(2, currency="EUR", page=2, at="11:00"))).run())
    (told,) = warnings(book.deliver(files(pay_3=page(3, currency="JPY"))).run())
    assert told.startswith("pay_1.json and pay_3.json differ in currency")
    assert not warnings(book.edit("10_bronze", r"beside=\[\]", 'beside=["currency"]').run())


def test_only_a_label_makes_one_row_in_two_files_two(tmp_path):
    pages = files(p_1=page(1, 2, startAt=0, seen=1700000000), p_2=page(2, 3, startAt=2, seen=1700000009))
    book = Generated(tmp_path / "a", pages).deliver(files(p_3=page(3, 4, seen=1700000011))).run()
    assert book.query("SELECT id FROM silver.p ORDER BY 1") == [(1,), (2,), (3,), (4,)]
    with pytest.raises(AssayError, match="different rows for one id"):
        Generated(tmp_path / "b", files(p_1=page(1, 2, page_name="North"), p_2=page(1, 2, page_name="South")))


def test_a_record_may_be_wrapped_but_a_page_with_an_id_is_none(tmp_path):
    given = files(**{f"sale_{n}": {"sale": order(n, n - 1)} for n in (1, 2, 3)})
    given |= files(**{f"hits_{n}": order(n, 2, page=n) for n in (1, 2)})
    book = Generated(tmp_path, given).run()
    assert book.query("SELECT sale_id, len(sale_lines) FROM silver.sale ORDER BY 1") == [
        (1, 0),
        (2, 1),
        (3, 2),
    ]
    assert len(book.rows("hits")) == 4


def test_an_export_that_is_empty_so_far_is_refused(tmp_path):
    with pytest.raises(AssayError, match="refunds_1.json has no row under data"):
        Generated(tmp_path, files(charges_1=page(1), refunds_1=page()))


def test_an_object_may_be_null_in_a_whole_file(tmp_path):
    null, filled = ({"id": n, "title": "x", "due": due} for n, due in enumerate([None, {"week": 7}]))
    book = Generated(tmp_path / "a", files(issues_page1=[null], issues_page2=[filled])).run()
    later = Generated(tmp_path / "b", files(issues_page2=[filled])).deliver(files(issues_page3=[null])).run()
    for each in (book, later):
        assert each.query("SELECT id, due_week FROM silver.issues ORDER BY 1") == [(0, None), (1, 7)]


def test_the_name_of_the_person_that_a_file_is_about_is_private(tmp_path):
    people = {
        f"export_{n}": page(n, name=name, mail=f"{name}@example.org") for n, name in enumerate(["Ada", "Bo"])
    }
    marked = published_records(Generated(tmp_path, files(**people)).run().out)["silver"].private
    assert marked == {"silver.export": {"file_name": True, "file_mail": True}}


def test_a_number_beside_the_rows_is_a_label_too(tmp_path):
    with pytest.raises(AssayError, match="different rows for one id"):
        Generated(tmp_path / "a", files(teams_1=page(1, 2, season=2022), teams_2=page(2, 3, season=2023)))
    book = Generated(tmp_path / "b", files(p_1=page(1, account="DE89370400440532013000", depth=1.5))).run()
    book.deliver(files(p_2=page(2, account="DE02120300000000202051", depth=2.5, query_ms=3))).run()
    assert "differ in account, depth, and" in warnings(book)[0]


@pytest.mark.parametrize(
    "own",
    [
        lambda n: {"id": n, "total": n * 950},
        lambda n: {"invoice": f"I-{n}", "customer": f"C{n}", "total": n * 9.5},
        lambda n: {"id": n, "title": f"T{n}", "total": n, "links": {"next": f"/{n + 1}"}},
    ],
)
def test_a_record_whose_array_is_empty_is_not_lost(tmp_path, own):
    given = files(**{f"sale_{n}": own(n) | {"lines": [{"sku": "a"}] * (n - 1)} for n in (1, 2, 3)})
    totals = Generated(tmp_path, given).run().query("SELECT total FROM silver.sale ORDER BY 1")
    assert totals == [(own(n)["total"],) for n in (1, 2, 3)]


def test_the_id_of_a_request_makes_no_record_and_an_amount_is_no_count(tmp_path):
    given = {
        f"p_{n}": {"correlationId": f"x{n}", "at": 1700000000 + n, "total": n + 0.5, "sales": [{"id": n}]}
        for n in (1, 2)
    }
    book = Generated(tmp_path, files(**given)).run()
    assert book.query("SELECT id, file_total FROM silver.p ORDER BY 1") == [(1, 1.5), (2, 2.5)]


@pytest.mark.parametrize("empty", [{"resultSizeEstimate": 0}, {"page": 3, "data": None}])
def test_an_empty_page_may_lack_its_array_but_an_error_may_not(tmp_path, empty):
    book = Generated(tmp_path, files(p_1=page(1, page=1), p_2=empty))
    book.deliver(files(p_3=empty | {"limit": 5})).run()
    assert (tables(book), book.rows("p")) == (["p"], [(1, 1)])
    with pytest.raises(AssayError, match="p_4.json has no array under the key 'data'"):
        book.deliver(files(p_4=empty | {"error": "too many requests"})).run()


def test_the_digits_of_a_random_name_are_no_columns(tmp_path):
    names = ["5f0c1d3e-11aa-4bbb-8c3c-0123456789ab", "77e1a2b3-2b2b-4c4c-9d9d-a1b2c3d4e5f6"]
    book = Generated(tmp_path, files(**{f"sale_{name}": order(n) for n, name in enumerate(names)})).run()
    assert [*book.types("sale")] == ["id", "shop", "items", "lines"]


def test_a_quiet_day_makes_no_records_of_the_others(tmp_path):
    def day(n, rows):
        sales = [{"id": n * 100 + row} for row in range(rows)]
        return {"account_id": n % 2, "date": f"2024-01-0{n}", "quota_remaining": 9 - n, "sales": sales}

    book = Generated(tmp_path, files(**{f"day_{n}": day(n, rows) for n, rows in enumerate([8, 9, 0, 7], 1)}))
    assert len(book.run().rows("day")) == 24
    assert "file_quota_remaining" not in book.types("day")
