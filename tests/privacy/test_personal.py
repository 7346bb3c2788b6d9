"""What counts as plainly personal. All values are invented, or are the published test numbers."""

import pytest

import assay
from assay.checks import row_count
from assay.core import personal
from assay.core.personal import kind_of_name, kind_of_values

PERSONAL = {
    personal.EMAIL: ["ann@example.org", "Ann O'Hara <a.o'hara+x@mail.example.co.uk>", "zoë@exämple.de"],
    personal.PHONE: [
        *("+44 20 7946 0958", "+1 (202) 555-0143", "+12025550143", "(202) 555-0143", "202-555-0143"),
        *("202.555.0143x12", "020 7946 0958", "01 99 00 12 34", "030/23125123", "+1-202-555-0143"),
    ],
    personal.CARD: ["4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "378282246310005"],
    personal.ACCOUNT: ["GB82WEST12345698765432", "DE89 3704 0044 0532 0130 00"],
}
PLAIN = [
    *(
        "2024-01-03",
        "2024-01-03 10:15:00",
        "01/02/2024",
        "01.02.2024",
        "03-01-2024 10:00",
        "+0.4111111111111111",
    ),
    *("4111111111111112", "1704067200000", "2025550143", "tt0000001", "192.168.100.200", "02-00-00", "@ann"),
    *(
        "3 @ 2.50",
        "+1234567.891",
        "GB83WEST12345698765432",
        "978-3-16-148410-0",
        "02134-1234",
        "1 234 567 890",
    ),
]


@pytest.mark.parametrize(("kind", "value"), [(kind, v) for kind, values in PERSONAL.items() for v in values])
def test_personal_values_are_told(kind, value):
    assert kind_of_values([value, None, "", "n/a"]) == kind


@pytest.mark.parametrize("value", PLAIN)
def test_other_values_are_not(value):
    assert kind_of_values([value]) is None


def test_a_column_takes_half_of_its_values_and_bare_digits_take_a_name():
    assert kind_of_values(range(4_000_000_000_000_000, 4_000_000_000_000_200), "order_id") is None
    assert kind_of_values(["ask ann@example.org", "left at the door", "paid at the counter"]) is None
    assert kind_of_values([2025550143], "Mobile Phone") == personal.PHONE
    assert kind_of_values([3, 12], "phone") is None
    assert kind_of_values(["$2b$12$9d693eeee1d1"], "password_hash") == personal.TOKEN
    assert kind_of_values(["9d693eeee1d1"], "commit_hash") is None


def test_a_small_whole_number_opens_no_session():
    assert kind_of_values([100000, 100001], "session_key") is None
    assert kind_of_values(["k3x9d693eeee1d1"], "session_key") == personal.TOKEN


def test_nested_fields_follow_the_rules_of_columns():
    for column, text, kind in [
        ("accounts", '[{"password_hash": "$2b$12$9d693eeee1d1"}]', personal.TOKEN),
        ("contacts", '{"home": {"phone": [2025550101]}}', personal.PHONE),
        ("homes", '[{"address": {"line1": "1 High Road"}}]', personal.ADDRESS),
        ("customers", '[{"name": "Quixote"}]', personal.NAME),
        ("lines", '[{"name": "pen", "kind": "Bearer bond"}]', None),
        ("words", '[{"token": "cat", "pass": "yes"}]', None),
        ("form", '{"at": 1, "last_name": "Quix', personal.NAME),
        ("form", '{"password": "correcthorse"}', personal.TOKEN),
        ("build", '{"zip": true, "address": null, "password": "no"}', None),
        ("notes", "[no JSON]", None),
    ]:
        assert personal.kind_of_fields([text], column) == kind, column


def test_names_of_personal_columns():
    for column in ("first_name", "LastName", "Customer Name", "billing_address_1", "DOB", "date of birth"):
        assert kind_of_name(column), column
    assert kind_of_name("name", "raw_customers") == personal.NAME
    for column in ("name", "product_name", "file_name", "address_id", "birth_rate", "city"):
        assert kind_of_name(column, "products") is None, column


def test_an_aside_in_a_name_hides_nothing():
    assert kind_of_name("Home address (optional)") == personal.ADDRESS
    assert kind_of_name("billing_details.name") == personal.NAME
    assert kind_of_values(["07700900001"], "Your phone number (optional)") == personal.PHONE


def test_a_title_line_may_name_a_person():
    for line in ("Account holder:,Quixote", "Account number;87654321", "For Él-Jo Quix", "Exported by,Al"):
        assert personal.may_name_a_person(line), line
    for line in ("Sales for 2024", "Customer list,,,", "Sales by region,,", "Period:,March"):
        assert not personal.may_name_a_person(line), line


@pytest.fixture
def bronze(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer = assay.open_layer("bronze", tmp_path)
    layer.execute(
        "CREATE TABLE bronze.t AS SELECT 'Ann' AS Name, 'a' || range || '@example.org' AS contact,"
        " CASE WHEN range > 900 THEN '+1 202 555 0' || range END AS late FROM range(999)"
    )
    layer.check("t", row_count(min_value=1))
    return layer


def test_a_layer_records_what_it_is_told_and_what_it_sees(bronze):
    bronze.private("T", "name", "contact")
    bronze.public("t", "Contact")
    bronze.publish()
    assert bronze.record.private == {"bronze.t": {"name": True, "contact": False}}
    assert bronze.record.personal == {"t": {"contact": personal.EMAIL, "late": personal.PHONE}}


def test_a_misspelt_name_is_refused(bronze):
    with pytest.raises(assay.AssayError, match="no column 'nmae' to make private. Did you mean 'Name'"):
        bronze.private("t", "nmae")
    bronze.private("tt", "name")
    with pytest.raises(assay.AssayError, match="no table 'tt'"):
        bronze.publish()


@pytest.mark.parametrize(
    ("column", "value"), [("SSN", "078-05-1120"), ("passport_no", "C01X00T47"), ("nationalId", 123456789)]
)
def test_an_identity_number_is_known_by_its_columns_name(column, value):
    assert kind_of_values([value], column) == "identity numbers"
    assert kind_of_values(["German"], column) is None


@pytest.mark.parametrize(
    ("column", "value", "kind"),
    [
        ("visitor", "81.2.69.142", personal.IP),
        ("ClientIP", "10.0.0.7", personal.IP),
        ("source", "2a02:8070:85a3::8a2e:370:7334", personal.IP),
        ("clientip", "192.168.7.1:50010", personal.IP),
        ("x_forwarded_for", "10.0.0.2, 10.0.0.1", personal.IP),
        ("browser", "120.0.1.71", None),
        ("section", "10.0.0.7", None),
        ("browser", "120.0.0.0", None),
        ("app_version", "41.0.113.7", None),
        ("host", "12:30:15", None),
    ],
)
def test_an_ip_address_is_told_from_a_version(column, value, kind):
    assert kind_of_values([value], column) == kind
