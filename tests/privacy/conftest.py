"""Invented layers with private columns, which are made in this process."""

import pytest

import assay
from assay.checks import row_count

MODELS = {
    "bronze": {
        "people": """FROM (VALUES ('1', 'Will', 'w@example.org', '51234',
                'Flat 2, 14 Larkspur Crescent, Upper Nowhere', 'Leeds'),
            ('2', 'Zoë O''Hara', 'z@example.org', '7', NULL, 'York'))
            AS _(id, "Who", mail, pay, home, town)""",
        "stores": "SELECT 'Corner' AS name, 'corner@example.org' AS mail",
    },
    "silver": {
        "people": "SELECT id::INT AS id, Who AS name, mail, pay::INT AS pay, home, town FROM bronze.people",
        "stores": "FROM bronze.stores",
    },
    "gold": {
        "town": "SELECT town, count(DISTINCT mail) AS n, list(upper(name)) AS names,"
        " min(split_part(mail, '@', 2)) AS host FROM silver.people GROUP BY 1",
        "store": "SELECT name, mail FROM silver.stores",
    },
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("masking")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(out)
        for name, models in MODELS.items():
            layer = assay.open_layer(name, out)
            for table, select in models.items():
                layer.execute(f"CREATE TABLE {name}.{table} AS {select}")
                layer.check(table, row_count(min_value=1))
            if name == "silver":
                layer.private("people", "name", "pay", "home")
                layer.public("stores", "mail")
            if name == "gold":
                layer.public("town", "host")
            layer.publish()
        yield out
