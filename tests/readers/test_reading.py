"""Files as people save them give the right table, or a message that names the cause."""

import bz2
import codecs
import gzip
import io
import tarfile

import pandas as pd
import pytest

from recbench import InputError
from recbench.data import Interactions
from recbench.readers.formats import files, text
from support.files import described, load, rows, save
from support.forms import BODY, CLEAN, FRAME, HEADER, ROWS, SAME, with_times, zipped


def tarred():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("ratings.csv"))
    return packed.getvalue()


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_rows_and_fingerprint(tmp_path, form):
    data = load(save(tmp_path, SAME[form]))
    assert rows(data) == ROWS
    assert data.fingerprint == Interactions(FRAME[::-1]).fingerprint
    assert data.notes == []


@pytest.mark.parametrize("column", list(FRAME))
def test_any_change_changes_the_fingerprint(column):
    swapped = FRAME.assign(**{column: FRAME[column].to_numpy()[[1, 0, 2]]})
    assert Interactions(swapped).fingerprint != Interactions(FRAME).fingerprint


def test_the_fingerprint_is_the_same_on_every_machine():
    assert Interactions(FRAME).fingerprint[:16] == "927efe8eb92e6cd5"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (codecs.BOM_UTF8 + b"\r\n \n", "is empty"),
        (HEADER, "has no rows of data"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        ("\n<!DOCTYPE html>\n<title>404, not found</title>", "HTML or XML page"),
        (gzip.compress(CLEAN.encode())[:-12], "cut-off archive"),
        (bz2.compress(CLEAN.encode())[:-12], "cut-off archive"),
        (zipped(a=CLEAN)[:-30], "cut-off or damaged zip"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged archive"),
        (FRAME.to_parquet()[:-20], "cut-off or damaged Parquet"),
        (zipped(**{"[Content_Types].xml": ""}), "damaged or locked workbook"),
        (tarred(), "tar archive"),
        (b"\x80\x04\x95pickled", "pickle"),
        (bytes(range(256)) * 4, "binary file"),
        (FRAME.to_json(orient="records", indent=2)[:-30], "cut-off or damaged JSON"),
        ("# export\n" + SAME["JSON lines"], "line 1: not a whole record"),
        ("just\nwords\n", "is no table"),
        (CLEAN + "al,7,five,1580000000\n", r"line 5: the rating is not a number \('five'\)"),
        (CLEAN + "al,7,inf,1580000000\n", "line 5: the rating is not a number"),
        (CLEAN + 'al,7,"1,234",1580000000\n', "line 5: the rating is not a number"),
        (CLEAN + "\nal,7,4,5,1580000000\n", "line 6: 5 fields in place of 4"),
        (CLEAN + "al,7,4,1580000000000\n", "line 5: the time is unlike the others"),
        (CLEAN + "al,7,4,158000", "line 5: the file is cut off"),
        (CLEAN + "item_id,user_id,rating,timestamp\n" + BODY, "line 5: a second header"),
        (CLEAN + "user_id,item_id,timestamp,rating\n" + BODY, "line 5: a second header"),
        (CLEAN + "al,1.23457E+11,4,1580000000\n", "ids such as 1.23457E.11, which"),
        (CLEAN + 'al,"9,78044e+12",4,1580000000\n', "has rounded"),
        (FRAME.assign(item_id=[2.0**60, 1, 2]).to_parquet(), "ids such as 1.15"),
        (FRAME.astype({"timestamp": "float32"}).to_parquet(), "values of 'timestamp' such as"),
        (with_times(["1.57891E+12", "1.58168E+12", "1.58081E+12"]), "times such as"),
        (with_times(["2020-01-13 10:00:00 EST"] * 3), "is no time"),
        (HEADER + BODY * 7 + "al,7,4,158000000", "line 23: the file is cut off"),
        (with_times(["2020-01-13", "2020-13-01", "2020-02-01"]), "line 3: the time is unlike"),
        (with_times(["13/01/2020", "01/13/2020", "1/1/2020"]), "has both '13/01/2020' and"),
        (with_times(["10:00,1 Jan 2020"] * 3), "is no time"),
        (with_times(["Monday", "March", "10:00"]), "line 2: 'Monday' is no time"),
        ("who,what,rating\na,b,1\n", "no usual name for the user and item among 'who'"),
        ("id,user,rating\n1,b,1\n", "no usual name for the item"),
        ("user,item_id,movieId,rating\na,b,c,1\n", "could be 'item_id' .* or 'movieId'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "file",
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(save(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "hint", "options", "first"),
    [
        (
            with_times(["01/02/2020", "03/04/2020", "05/06/2020"]),
            "time_format=day-first",
            {"time_format": "day-first"},
            ("Zoë", "12", 4.5, 1580515200),
        ),
        (
            with_times(["01/02/2020", "03/04/2020", "05/06/2020"]),
            "=month-first",
            {"time_format": "month-first"},
            ("Zoë", "12", 4.5, 1577923200),
        ),
        (
            with_times(["13/01/20", "14/02/20", "04/02/20"]),
            "time_format=%d/%m/%y",
            {"time_format": "%d/%m/%y"},
            ("Zoë", "12", 4.5, 1578873600),
        ),
        (
            with_times([43843.5, 43875, 43865]),
            "time_format=spreadsheet",
            {"time_format": "spreadsheet"},
            ("Zoë", "12", 4.5, 1578916800),
        ),
        (BODY, "columns.user=N", {"columns": {"user": 1, "item": 2}}, ROWS[0]),
        (BODY, "columns.item=N", {"columns": {"user": 2, "item": 1}}, ("12", "Zoë", *ROWS[0][2:])),
        (
            "who,what,liked,when\n" + BODY,
            "columns.user=NAME",
            {"columns": {"user": "Who", "item": 2, "rating": "liked", "time": "when"}},
            ROWS[0],
        ),
        (
            CLEAN.replace("Zoë", "Наташа").encode("cp1251"),
            "dataset.encoding",
            {"encoding": "cp1251"},
            ("Наташа", *ROWS[0][1:]),
        ),
        (CLEAN.replace(",", "^"), "dataset.separator", {"separator": "^"}, ROWS[0]),
    ],
    ids=range(9),
)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    tmp_path, content, hint, options, first
):
    with pytest.raises(InputError, match=hint):
        load(save(tmp_path, content))
    assert rows(load(save(tmp_path, content), **options))[0] == first


def test_every_row_that_is_left_out_is_listed_with_its_line(tmp_path):
    faults = ['al,7,4,1580000000,"two\nlines"', "", ",7,4,1", "al,7,n/a,1", "al,7,x,1", "al,7"]
    content = (
        "Export\n"
        + HEADER.strip()
        + ",note\n"
        + "\n".join(f + "," * (f[-1:] == "1") for f in faults)
    )
    content += "\n" + BODY.replace("\n", ",\n") * 100
    document = described(save(tmp_path, content))
    listed = {entry["reason"]: entry["lines"] for entry in document["files"][0]["left_out"]}
    assert listed == {
        "above the header": [1],
        "blank": [5],
        "no user": [6],
        "no rating": [7],
        "the rating is not a number": [8],
        "2 fields in place of 5": [9],
    }
    assert document["rows"] == 301
    assert document["notes"][0].startswith("Left out 4 of the rows")
    with pytest.raises(InputError, match="2 of 305 rows"):
        load(tmp_path / "data.csv", max_bad_share=0)


@pytest.mark.parametrize("form", ["{}", '"{}"'])
def test_ids_stay_text(tmp_path, form):
    ids = ["{0A-1}", "007", "7", "7.0", "000255478X", "NA", "null", "[PAD]", "1e3", "user"]
    content = HEADER + "".join(f"{form.format(id)},{id},4,1\n" for id in ids)
    assert [row[:2] for row in rows(load(save(tmp_path, content)))] == [(id, id) for id in ids]


def test_a_long_number_in_json_loses_no_digit(tmp_path):
    content = '{"user": 12345678901234567891, "item": 1}\n{"user": 12345678901234567892, "item": 1}'
    assert [row[0][-2:] for row in rows(load(save(tmp_path, content)))] == ["91", "92"]


def test_implicit_feedback_is_read_without_ratings(tmp_path):
    document = described(save(tmp_path, FRAME.drop(columns="rating").to_csv(index=False)))
    assert (document["rows"], document["rating_mean"], document["last_time"]) == (
        3,
        None,
        1581678001,
    )


def test_a_line_that_is_too_long_is_refused(tmp_path):
    path = save(tmp_path, CLEAN.encode() + b"x" * (text.MAX_LINE + files.CHUNK))
    with pytest.raises(InputError, match="line 5: longer than the limit, 16 MiB"):
        load(path)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(a=data)])
def test_an_archive_that_swells_is_refused(tmp_path, pack):
    path = save(tmp_path, pack(HEADER.encode() + b"1,2,3,4\n" * 5 * 2**20))
    with pytest.raises(InputError, match="unpacks to more than 100 times its size"):
        load(path)


@pytest.mark.parametrize("separator", [",", ", ", " ", "\t"])
def test_a_stray_quote_swallows_no_row(tmp_path, separator):
    notes = ["note", '"good', "fine", "fine", '12"']
    lines = [
        separator.join(["user", "item", "rating"] * (n == 0) or [f"u{n}", "i", "4"])
        for n in range(5)
    ]
    content = "".join(f"{line}{separator}{note}\n" for line, note in zip(lines, notes, strict=True))
    assert [row[0] for row in rows(load(save(tmp_path, content)))] == ["u1", "u2", "u3", "u4"]


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [3, 4])
def test_a_publishers_file_may_have_passed_through_pandas(tmp_path, header, index, width):
    table = pd.DataFrame([("196", "242", 3, 881250949), ("186", "302", 1, 891717742)]).iloc[
        :, :width
    ]
    path = save(tmp_path, table.to_csv(sep="\t", header=header, index=index), "u.data")
    assert rows(load(path)) == list(table.itertuples(index=False, name=None))


def test_a_publishers_file_of_another_shape_is_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match="could be in more than one column"):
        load(save(tmp_path, "7\t196\t242\t3\t881250949\n", "u.data"))


def test_labels_may_be_true_and_false_and_odd_times_are_pointed_out(tmp_path):
    data = load(save(tmp_path, "user,item,label,time\na,1.0,True,35\nb,nan,FALSE,120\n"))
    assert rows(data) == [("a", "1", 1, 35), ("b", "nan", 0, 120)]
    assert "If they are durations" in data.notes[0]


def test_a_folder_is_never_read_in_part_without_a_word(tmp_path):
    for name in ("2019/ratings.csv", "2020/ratings.csv"):
        save(tmp_path, CLEAN, name)
    with pytest.raises(InputError, match="Name the one to read"):
        load(tmp_path)
    save(tmp_path, HEADER + "a,10.0,4,1\na,x,4,2\n", "train.csv")
    save(tmp_path, HEADER + "b,10.0,4,3\n", "test.csv")
    for name in ("old/valid.csv", "eval.csv"):
        save(tmp_path, CLEAN, name)
    data = load(tmp_path)
    assert data.events.item_id.tolist() == ["10.0", "x", "10.0"]
    assert data.notes[0].startswith("These files were not read: ")
    assert all(name in data.notes[0] for name in ("eval.csv", "old/valid.csv"))


def test_a_folders_tables_are_found_below_its_other_files(tmp_path):
    save(tmp_path, "{}", "dataset-metadata.json")
    save(tmp_path, "id,title\n12,Heat\n", "meta/items.csv")
    for name in ("train/train.csv", "test/test.csv"):
        save(tmp_path, CLEAN, name)
    data = load(tmp_path)
    assert (set(data.events.part), data.titles) == ({"train", "test"}, {"12": "Heat"})


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('user,item,review\n99,2,"Good.\nIt cost 1,000 dollars, sadly"\n', {}, [("99", "2")]),
        ("u,i,movie\nv,j,movie\n", {"columns": {"user": 1, "item": 2}}, [("u", "i"), ("v", "j")]),
        (",0,1\n0,1,10\n1,2,11\n", {"columns": {"user": 2, "item": 3}}, [("1", "10"), ("2", "11")]),
        ("user,item\n1,1.1e+07\n2,7\n", {}, [("1", "11000000"), ("2", "7")]),
        ("1::2::-1\n1::3::85\n", {}, [("1", "2", -1), ("1", "3", 85)]),
        (
            "user,item,date\n" + "a,b,12/25/2020\n" * 30 + "a,b,1/2/2021",
            {},
            [("a", "b", 1608854400)] * 30 + [("a", "b", 1609545600)],
        ),
    ],
    ids=range(6),
)
def test_rows_that_only_look_odd_are_read_as_they_are(tmp_path, content, options, expected):
    assert rows(load(save(tmp_path, content), **options)) == expected


def test_one_column_may_be_item_and_title_but_not_user_and_item(tmp_path):
    path = save(tmp_path, "who,film\nbob,Heat\n")
    data = load(path, columns={"user": "who", "item": "film", "title": "film"})
    assert (rows(data), data.titles) == ([("bob", "Heat")], {"Heat": "Heat"})
    with pytest.raises(InputError, match="one column two roles"):
        load(path, columns={"user": "who", "item": "who", "title": "film"})


@pytest.mark.parametrize("chunk", [64, 2**20])
def test_each_line_of_a_joined_file_keeps_its_accents(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(files, "CHUNK", chunk)
    saved = {"plain": "ascii", "Amélie": "utf-8", "«été\xa0»": "cp1252", "七人": "utf-8"}
    lines = (f"{name},1,4,1580000000\n".encode(own) * 5 for name, own in saved.items())
    data = load(save(tmp_path, HEADER.encode() + b"".join(lines)))
    assert [row[0] for row in rows(data)][::5] == list(saved)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_is_said_to_have_the_encoding_in_which_it_was_saved(tmp_path, encoding):
    document = described(save(tmp_path, (CLEAN + "😀,1,4,1580000000\n" * 300).encode(encoding)))
    assert document["files"][0]["form"].endswith(encoding.upper())
    assert document["rows"] == 303


@pytest.mark.parametrize("plain_rows", [0, 30_000])
@pytest.mark.parametrize("separator", [",", "\x01"])
def test_one_accent_is_read_as_western(tmp_path, plain_rows, separator):
    content = "item,user\n" + "1,al\n" * plain_rows + "2,José"
    path = save(tmp_path, content.replace(",", separator).encode("latin-1"))
    assert rows(load(path, separator=separator))[-1] == ("José", "2")
