"""A later file that spells its dates in another way. The rows are invented."""

from datetime import date

import pytest
from generated import Generated

from assay import CheckFailed


def later(tmp_path, first, *days):
    book = Generated(tmp_path, {"orders_1.csv": f"id,day\n1,{first}\n"})
    lines = "".join(f'{number},"{day}"\n' for number, day in enumerate(days, 2))
    return book.deliver({"orders_2.csv": f"id,day\n{lines}"}).run()


def test_a_date_that_can_mean_only_one_day_is_read(tmp_path):
    days = [
        "2024/01/13",
        "13 Jan 2024",
        "13-Jan-2024",
        "January 13, 2024",
        "13.01.2024",
        "13/1/2024",
        "1/13/2024",
    ]
    book = later(tmp_path, "2024-01-13", *days)
    assert book.query("SELECT day, count(*) FROM silver.orders GROUP BY 1") == [(date(2024, 1, 13), 8)]


@pytest.mark.parametrize(
    ("first", "day"), [("2024-01-13", "01/02/2024"), ("2024-01-13", "13/01/24"), ("13/01/2024", "01/13/2024")]
)
def test_a_date_that_leaves_doubt_stops_the_run(tmp_path, first, day):
    with pytest.raises(CheckFailed, match="not a valid date"):
        later(tmp_path, first, day)
