"""What counts as a secret. All of these are invented."""

import pytest

import assay
from assay.checks import expression_is_true, row_count
from assay.core import secrets
from assay.core.secrets import HIDDEN
from assay.record import published_records
from support import query


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "known", set())


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("api_token", "x", "*"),
        ("dbPassword", "tea", "*"),
        ("AWS_SECRET_ACCESS_KEY", "a/b+c", "*"),
        ("dsn", "host=db password='two words' user=me", "host=db password='*' user=me"),
        ("dsn", "Server=db;Pwd={a;b};Uid=me", "Server=db;Pwd={*};Uid=me"),
        ("url", "postgresql://me:p@ss@db/shop", "postgresql://me:*@db/shop"),
        ("url", "https://example.org/a?day=1&sig=abc", "https://example.org/a?day=1&sig=*"),
        ("headers", {"Authorization": "Bearer abcdefgh1"}, {"Authorization": "*"}),
        ("api_token", "", ""),
        ("max_tokens", 4096, 4096),
        ("sort_key", "name", "name"),
        ("token_column", "word", "word"),
    ],
)
def test_parameters(name, value, shown):
    assert repr(secrets.shown_parameters({name: value})[name]) == repr(shown).replace("*", HIDDEN)


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("CREATE OR REPLACE SECRET s (TYPE s3, KEY_ID 'id1', SECRET 'a)b', REGION 'eu')", {"id1", "a)b"}),
        ("SET VARIABLE api_key = 'k1'; SET s3_secret_access_key TO 'k2'", {"k1", "k2"}),
        ("ATTACH 'host=db password=pw1' AS db (TYPE postgres)", {"pw1"}),
        ('api_token = "t1"\nconnect(password=password)', {"t1"}),
        ("SET VARIABLE api_key = '{{ api_key }}'", set()),
        ("SELECT * FROM words WHERE token = 'the'", set()),
        ("%%sql\nSELECT * FROM words WHERE\n  token = 'word'", set()),
    ],
)
def test_code(code, found):
    assert secrets.in_code(code) == found


def test_a_layer_uses_a_secret_and_stores_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(assay.AssayError, match="Set the environment variable SHOP_LOGIN"):
        assay.secret("SHOP_LOGIN")
    monkeypatch.setenv("SHOP_LOGIN", "FAKE'one")
    bronze = assay.open_layer("bronze", tmp_path, api_token="FAKE_two")
    bronze.execute("CREATE SECRET (TYPE http, BEARER_TOKEN 'FAKE_three')")
    login = assay.secret("SHOP_LOGIN").replace("'", "''")
    bronze.execute(f"CREATE TABLE bronze.t AS SELECT length('{login}' || getvariable('api_token')) AS n")
    bronze.check("t", row_count(min_value=1))
    bronze.publish()
    assert (query(tmp_path, "FROM bronze.t"), bronze.parameter("api_token")) == ([(16,)], "FAKE_two")
    assert "FAKE" not in str(query(tmp_path, "FROM bronze._assay.record"))


TOKEN = "Zq77Long0123456789.abcdefghij'klmnopENDS"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"LINE 2: ...{TOKEN[9:]}' || id", "LINE 2: ...*' || id"),
        (f"v <> '{TOKEN[:25]}…)", "v <> '*…)"),
        (f"x{TOKEN[:19]}... ...{TOKEN[18:]}x", "x*.... ....*x"),
        (f"…{TOKEN[3:-3]}...", "…*..."),
        (f"'{TOKEN[:5]}...{TOKEN[-4:]}'", "'*...*'"),
        ("...ij''klmnopENDS and Zq77Long0123456789.abcdefghij&#x27;k…", "...* and *…"),
        (f"{TOKEN}... '0123456789'", "*... '*'"),  # the second is a secret too, and lies within the first
        ("v = 'open se…' or 'open sesame today'", "v = '*…' or '*'"),
        ("v = 'open…", "v = '*…"),
        ("LINE 3: the second line of a key' AS k", "LINE 3: *' AS k"),
        ("Files open... or reopen... today, Zq77Long", "Files open... or reopen... today, Zq77Long"),
    ],
)
def test_a_piece_at_a_cut_is_hidden(text, shown):
    hide = secrets.hider([TOKEN, "0123456789", "open  sesame today", "KEY\nthe second line of a key"])
    assert hide(text) == hide(hide(text)) == shown.replace("*", HIDDEN)


def test_many_cuts_take_no_longer_than_their_text():
    text = "Zq77 x..." * 10_000 + "." * 200_000
    assert secrets.hider([TOKEN])(f"{text}{TOKEN[-9:]}") == text + HIDDEN


def test_the_shortened_name_of_a_check_holds_no_secret(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_LOGIN", "FAKE_" + "0123456789" * 6)
    bronze = assay.open_layer("bronze", tmp_path)
    bronze.execute("CREATE TABLE bronze.t AS SELECT 'a' AS v")
    bronze.check("t", expression_is_true(f"v <> '{assay.secret('SHOP_LOGIN')}'"))
    bronze.publish()
    assert "FAKE" not in str(query(tmp_path, "FROM bronze._assay.record"))
    (check,) = published_records(tmp_path)["bronze"].checks
    assert check["name"] == f"expression_is_true(v <> '{HIDDEN}')"
    assert "FAKE" not in capsys.readouterr().out
