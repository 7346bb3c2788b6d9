"""Which file is the later one."""

import random

import pytest

from assay.sources import file_order, unordered_pair

IN_ORDER = [
    "orders_1.csv|orders_2.csv.gz|Orders_10.csv",
    "orders.csv|orders (1).csv|orders (2).csv|orders (10).csv",
    "orders.csv|orders_v2.csv|orders_v10.csv",
    "orders_1.csv|orders_1_v2.csv|orders_2.csv",
    "o_2024-01.csv|o_2024-01 (1).csv|o_2024-01_v2.csv|o_2024-02.csv|o_2024-02-corrected.csv",
    "o_2023-12-31.csv|o_2024-1-2.csv|o_20240110.csv|o_2024_02_01.csv",
    "o_202401100900.csv|o_202401101000.csv|o_202401110800.csv",
    "o_31.12.2023.csv|o_02.01.2024.csv|o_01.02.2024.csv",
    "o_12-31-2023.csv|o_01-02-2024.csv|o_02-01-2024.csv",
    "o_31122023.csv|o_02012024.csv|o_01022024.csv",
    "Dec 2023.xlsx|January 2024.xlsx|Feb 2024.xlsx|April 2024.xlsx",
    "o_9 March 2024.csv|o_10 March 2024.csv|o_Apr 1, 2024.csv",
    "sales_jan.csv|sales_feb.csv|sales_apr.csv",
    "o_Nov-23.csv|o_Dec-23.csv|o_Jan-24.csv",
    "o_Dec-99.csv|o_Jan-00.csv",
    "o_Mar 23.csv|o_Jun 23.csv|o_Sep 23.csv|o_Dec 23.csv|o_Mar 24.csv",
    "o_Jan-30.csv|o_Jan-31.csv|o_Feb-01.csv",
    "o_Jan-16.csv|o_Feb-15.csv|o_Mar-15.csv",
    "o_Jan_30.csv|o_2024-02-01.csv",
    "o_Dec-23.csv|o_2024-01.csv",
    "o_Nov-23.csv|o_Dec-23.csv|o_Jan-24.csv|o_Jun-24.csv",
    "o_Mar-31.csv|o_Jun-30.csv|o_Sep-30.csv|o_Dec-31.csv",
    "o 11.30 AM.csv|o 4.10 PM.csv",
    "o_Jan 5.csv|o_Jan 12.csv|o_Feb 2.csv",
    "o 2024-01-31 12.05 AM.csv|o 2024-01-31 9.00 AM.csv|o 2024-01-31 12.30 PM.csv|o 2024-01-31 4.10 PM.csv",
    "o_12-2023.csv|o_01-2024.csv",
    "Q4 2023.csv|Q1 2024.csv|2024-Q2.csv",
    "o_2024-12.csv|o_2024-13.csv|o_2024-14.csv",
    "south_2024-01.csv|north_2024-02.csv",
    "turnstile_231230.txt|turnstile_240106.txt",
    "2024/9/o.csv|2024/10/o.csv|2025/1/o.csv",
    "feed_1.zip/o.csv|feed_1 (1).zip/o.csv|feed_1_v2.zip/o.csv|feed_2.zip/o.csv",
    "o_1998.csv|o_1999.csv|o_2000.csv",
    "o_2024_9.csv|o_2024_12.csv|o_2024_13.csv|o_2025_1.csv",
]


@pytest.mark.parametrize("names", IN_ORDER)
def test_names_are_ordered_as_a_person_reads_them(names):
    expected = names.split("|")
    shuffled = random.Random(1).sample(expected, len(expected))
    assert file_order(shuffled) == file_order(reversed(expected)) == expected
    assert unordered_pair(shuffled) is None


@pytest.mark.parametrize(
    "names",
    [
        ("north.csv", "south.csv"),
        ("north_2024-01.csv", "south_2024-01.csv"),
        ("o_01-02-2024.csv", "o_02-01-2024.csv"),
        ("orders.csv", "orders_2024-01.csv"),
        ("o_Dec 30.csv", "o_Jan 6.csv"),
        ("o_Mar-31.csv", "o_Sep-30.csv"),
        ("o_01-05_PM.csv", "o_01-06_AM.csv"),
        ("o_dec.csv", "o_jan.csv"),
        ("orders_new.csv", "orders_old.csv"),
    ],
)
def test_names_that_do_not_tell_are_pointed_out(names):
    assert unordered_pair(names) == names
