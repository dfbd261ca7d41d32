import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbir_ray import limits
from cbir_ray.errors import CbirError, InvalidError, TooLargeError, UnsupportedError
from cbir_ray.tables import parse_number, read_table

CLEAN = "slide,x,label\n007,1.5,Néphron µ\nb,2,Größe\n"
EXPECTED = [("007", 1.5, "Néphron µ"), ("b", 2, "Größe")]
AS_SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac lines": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').encode(),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title": ("Points; by slide, 2nd try,,\n\n" + CLEAN).encode(),
    "letter case and spaces": CLEAN.replace("slide,x", " Slide , X").encode(),
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n\n").encode(),
    "totals": (CLEAN + "\nTotal,3.5,\nAverage:,1.75,\n").encode(),
    "totals in another column": (CLEAN + ",,Grand total\n").encode(),
    "unicode text with no mark": CLEAN.encode("utf-16-le"),
    "comma in a column's name": CLEAN.replace(",", ";").replace("label", "label;a, b").encode(),
}


def parsed(data):
    rows = read_table(data, ["slide", "x"])
    return [(row["slide"], row.number("x"), row["label"]) for row in rows]


@pytest.mark.parametrize("kind", AS_SAVED)
def test_a_table_as_saved_reads_like_a_clean_one(kind):
    assert parsed(AS_SAVED[kind]) == EXPECTED


@settings(max_examples=150)
@given(st.text("aeZéüßñøÅµ°–’腎臓почка", min_size=1, max_size=12))
def test_utf_8_is_never_taken_for_another_encoding(word):
    assert read_table(f"path\n{word}\n".encode(), ["path"])[0]["path"] == word


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("slide,y\na,1\n", "no header line that names 'slide', 'x'"),
        ("", "no header line"),
        ("title\nslide,x,label\n\na,one,b\n", "line 4: in the column 'x', 'one' is not a number"),
        ("slide,x,label\na,1,5,b\n", "line 2: there are more cells than columns"),
        ("slide,x,X,label\na,1,2,b\n", "two columns are named 'x'"),
        ('slide,x,label\na,"1,234",b\n', "ambiguous: write 1234 or 1,2340"),
        ('slide,x,label\na,1,"b\nc,2,d\n', "quot"),
    ],
)
def test_an_unclear_table_gets_its_cause(text, cause):
    with pytest.raises(InvalidError, match=cause):
        parsed(text.encode())


@pytest.mark.parametrize(
    ("other", "cell", "number"),
    [
        ("2,5", "15.000", 15000),
        ("2,5", "1,234", 1.234),
        ("2.5", "1,234", 1234),
    ],
)
def test_the_other_numbers_settle_what_a_mark_means(other, cell, number):
    assert parsed(f"slide;x;label\na;{cell};b\na;{other};b\n".encode())[0][1] == number


def test_with_no_other_number_a_point_is_decimal_only_between_commas():
    assert parsed(b"slide,x,label\na,15.000,b\n")[0][1] == 15
    with pytest.raises(InvalidError, match=r"line 2: .* ambiguous: write 15000 or 15.0000"):
        parsed(b"slide;x;label\na;15.000;b\n")


def test_a_labelled_row_is_kept_even_if_its_slide_is_called_total():
    assert parsed(b"slide,x,label\nTotal,1,tumour\n") == [("Total", 1, "tumour")]


def test_one_accent_at_the_end_of_a_long_table_settles_the_encoding():
    text = "path\n" + "scan.svs\n" * 30_000 + "Müller.svs\n"
    for encoding in ("utf-8", "cp1252"):
        assert read_table(text.encode(encoding), ["path"])[-1]["path"] == "Müller.svs"


def test_a_workbook_is_not_a_table():
    with pytest.raises(UnsupportedError, match="CSV UTF-8"):
        parsed(b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x00\x00\x00\x00\x81\x9d\xff")


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 10)
    (tmp_path / "a.csv").write_text(CLEAN)
    with pytest.raises(TooLargeError):
        parsed(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("0,499", 0.499),
        ("1234,567", 1234.567),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("12\u00a0345,6", 12345.6),
        ("2,5E-01", 0.25),
        ("−3", -3),
        ("1.234", 1.234),
    ],
)
def test_numbers_as_people_write_them(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1_000", "1,2,3", "1 2"])
def test_what_is_not_a_number_is_refused(text):
    with pytest.raises(ValueError, match="not a number"):
        parse_number(text)


@settings(max_examples=200)
@given(st.one_of(st.binary(), st.text('ax1,;."\t\r\n ').map(str.encode)))
def test_any_bytes_give_rows_or_one_of_our_errors(tail):
    with contextlib.suppress(CbirError):
        assert all(isinstance(x, float) for _, x, _ in parsed(b"slide,x,label\n" + tail))
