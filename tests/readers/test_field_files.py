"""The habits of the field's published files, and of the programs that people save them with."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest

from recbench import InputError
from recbench.readers.formats import files
from support.files import described, load, rows, save
from support.forms import DATES, FRAME, ROWS, with_times

CASES = Path(__file__).parent / "cases"
BOOK_CROSSING = CASES / "zero-means-unrated" / "BX-Book-Ratings.csv"


def seconds(*date):
    return datetime(*date, tzinfo=UTC).timestamp()


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()


def test_zeros_that_look_unrated_are_counted_and_can_be_dropped():
    [note] = load(BOOK_CROSSING).notes
    assert "23 of 47 rows are rated 0" in note
    assert "dataset.unrated=0" in note
    document = described(BOOK_CROSSING, unrated=0)
    assert (document["rows"], document["rating_mean"]) == (24, pytest.approx(47 / 6))


@pytest.mark.parametrize("ratings", [[0, 0, 0, 1], [0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 1, 2, 9]])
def test_zeros_on_a_scale_or_among_counts_get_no_note(tmp_path, ratings):
    content = "user,item,rating\n" + "".join(f"u,{at},{own}\n" for at, own in enumerate(ratings))
    assert load(save(tmp_path, content)).notes == []


def test_book_crossings_folder_gives_titles_without_backslashes(tmp_path):
    for name, own in {"BX-Book-Ratings.csv": "ratings.csv", "BX-Books.csv": "titles.csv"}.items():
        save(tmp_path, (CASES / "backslash-quotes" / own).read_bytes(), name)
    save(tmp_path, '"User-ID";"Age"\n"1";NULL\n', "BX-Users.csv")
    titles = load(tmp_path).titles
    assert titles["000000002X"] == 'The "Grey" Orchard'
    assert titles["0000000037"] == '"Moss"; and Other Walks'


def test_backslashes_that_outlived_another_save_are_dropped_too(tmp_path):
    titles = pd.DataFrame({"id": [12], "title": [r"The \"Grey\" Orchard"]}).to_csv(index=False)
    data = load(save(tmp_path, FRAME.to_csv()), items=save(tmp_path, titles, "titles.csv"))
    assert data.titles == {"12": 'The "Grey" Orchard'}


@pytest.mark.parametrize(
    ("times", "dates"),
    [
        (["12.2019", "1.2020", "02.2020"], [(2019, 12, 1), (2020, 1, 1), (2020, 2, 1)]),
        ([12.2019, 1.2020, 2.2020], [(2019, 12, 1), (2020, 1, 1), (2020, 2, 1)]),
        ([31121999, 1012000, 15022000], [(1999, 12, 31), (2000, 1, 1), (2000, 2, 15)]),
    ],
)
def test_dates_that_look_like_numbers_are_not_taken_for_unix_times(tmp_path, times, dates):
    found = load(save(tmp_path, with_times(times))).events.timestamp
    assert found.tolist() == [seconds(*date) for date in dates]


@pytest.mark.parametrize("times", [["991231", "000101", "000215"], [991231, 101, 215]])
def test_two_digit_years_are_asked_about_and_then_cross_the_century(tmp_path, times):
    path = save(tmp_path, with_times(times))
    with pytest.raises(InputError, match=r"time_format=%y%m%d, or =s"):
        load(path)
    found = load(path, time_format="%y%m%d").events.timestamp
    assert found.tolist() == [seconds(1999, 12, 31), seconds(2000, 1, 1), seconds(2000, 2, 15)]


@pytest.mark.parametrize("user", ["1e+16", "1.0000000000000002e+16", "9999999999999998.0"])
def test_ids_too_long_for_a_float_are_refused_once_they_were_one(tmp_path, user):
    with pytest.raises(InputError, match="has rounded"):
        load(save(tmp_path, f"user,item\n{user},1\n{user},2\n7.0,1\n"))


def test_the_netflix_prizes_folder_is_read_whole(tmp_path, monkeypatch):
    save(
        tmp_path, "1:\n7,4,2005-09-06\n8,5,2005-05-13\n2:\n7,1,2004-01-02\n", "combined_data_1.txt"
    )
    save(tmp_path, "3:\n8,2,2003-03-04\n", "combined_data_2.txt")
    save(tmp_path, "1:\n7\n", "probe.txt")
    titles = {"1": "Léon, Again", "2": "10,000 Kites", "3": "Moss", "4": "Up", "5": "Heat"}
    listed = "".join(f"{item},1999,{title}\n" for item, title in titles.items()) + "6,NULL,Ran\n"
    save(tmp_path, listed.encode("latin-1"), "movie_titles.csv")
    data = load(tmp_path)
    assert rows(data) == [
        ("7", "1", 4, seconds(2005, 9, 6)),
        ("8", "1", 5, seconds(2005, 5, 13)),
        ("7", "2", 1, seconds(2004, 1, 2)),
        ("8", "3", 2, seconds(2003, 3, 4)),
    ]
    assert data.titles == {item: titles[item] for item in "123"}
    monkeypatch.setattr(files, "CHUNK", 16)
    assert rows(load(tmp_path, columns={"title": False})) == rows(data)


@pytest.mark.parametrize("filler", ["", ","], ids=["as published", "filled up by a spreadsheet"])
@pytest.mark.parametrize("others", ["Amber Kite", "Amber, Kite"])
def test_titles_keep_their_bare_commas(tmp_path, filler, others):
    titles = {"7": "Moss, Again", "12": "Grey Orchard", "13": others, "14": others}
    listed = (f"{item},1999,{own}{filler * (',' not in own)}\n" for item, own in titles.items())
    items = save(tmp_path, "".join(listed), "movie_titles.csv")
    data = load(save(tmp_path, FRAME.to_csv()), items=items, columns={"title": 3})
    assert data.titles == {"7": "Moss, Again", "12": "Grey Orchard"}


def test_ncfs_folder_needs_no_positions_and_its_negatives_are_not_events():
    data = load(CASES / "rating-files-folder" / "set")
    assert rows(data)[0] == ("0", "5", 2, 1_300_000_000, "train")
    assert data.events.part.value_counts().to_dict() == {"train": 26, "test": 5, "valid": 0}
    assert "Kites.test.negative" in data.notes[0]


@pytest.mark.parametrize(
    "books",
    [
        "book_id,goodreads_book_id,isbn,title\n1,2,0017,Moss\n2,1,002X,Heat\n",
        "id,book_id,isbn,title\n1,2767052,0017,Moss\n2,3,002X,Heat\n",
    ],
    ids=["GitHub", "Kaggle"],
)
def test_goodbooks_titles_go_by_the_column_that_has_the_rated_ids(tmp_path, books):
    save(tmp_path, "user_id,book_id,rating\n1,1,5\n1,2,3\n", "ratings.csv")
    save(tmp_path, books, "books.csv")
    assert load(tmp_path).titles == {"1": "Moss", "2": "Heat"}


def test_two_id_columns_that_both_have_many_rated_books_are_a_choice(tmp_path):
    save(tmp_path, "user_id,book_id,rating\n1,1,5\n1,2,3\n1,3,4\n", "ratings.csv")
    save(tmp_path, "id,book_id,title\n1,3,Moss\n2,1,Heat\n3,870,Fog\n", "books.csv")
    with pytest.raises(InputError, match=r"'book_id' \(67% .* or 'id' \(100% .*titled_item"):
        load(tmp_path)
    titles = load(tmp_path, columns={"titled_item": "id"}).titles
    assert titles == {"1": "Moss", "2": "Heat", "3": "Fog"}


@pytest.mark.parametrize(
    "content",
    [
        *(FRAME.to_json(orient=own) for own in ("records", "columns", "index", "split", "table")),
        FRAME.to_json(orient="records", indent=2).encode("utf-16"),
        json.dumps([list(FRAME), *ROWS]),
        workbook(Ratings=FRAME),
        workbook(About=pd.DataFrame({"By": ["Ann"]}), Ratings=FRAME),
        workbook(Ratings=FRAME.assign(timestamp=DATES.dt.tz_localize(None))),
        *(
            FRAME.set_axis(["1", "2", "3"]).to_csv(sep=separator, quoting=2, index_label=False)
            for separator in " \t,"
        ),
        FRAME.set_axis([1, 2, 3]).to_csv(sep="\t", index_label=False),
    ],
    ids=[
        *("JSON array", "JSON columns", "JSON index", "JSON split", "JSON table", "JSON indented"),
        *("JSON rows", "Excel", "Excel with a cover", "Excel with dates"),
        *("R", "R with tabs", "R with commas", "R without quotes"),
    ],
)
def test_what_other_programs_save_gives_the_same_rows(tmp_path, content):
    data = load(save(tmp_path, content, "ratings"))
    assert (rows(data), data.notes) == (ROWS, [])


def test_json_rows_without_names_take_positions(tmp_path):
    path = save(tmp_path, json.dumps(ROWS))
    with pytest.raises(InputError, match=r"columns\.user=N"):
        load(path)
    assert rows(load(path, columns={"user": 1, "item": 2})) == ROWS


def test_positions_that_overlook_rs_row_names_are_refused(tmp_path):
    path = save(tmp_path, '"V1" "V2"\n"1" 7 21\n"2" 7 35\n"3" 8 21\n')
    with pytest.raises(InputError, match="'V1' is column 2"):
        load(path, columns={"user": 1, "item": 2})
    found = rows(load(path, columns={"user": 2, "item": 3}))
    assert found == [("7", "21"), ("7", "35"), ("8", "21")]


def test_blank_lines_between_netflix_blocks_are_no_rows(tmp_path):
    data = load(save(tmp_path, "1:\n7,4,2005-09-06\n\n2:\n7,1,2004-01-02\n\n"))
    assert (len(data.events), data.notes) == (2, [])


def test_months_with_two_digit_years_are_asked_about(tmp_path):
    path = save(tmp_path, with_times(["12.19", "01.20", "02.20"]))
    with pytest.raises(InputError, match=r"time_format=%m\.%y"):
        load(path)
    found = load(path, time_format="%m.%y").events.timestamp
    assert found.tolist() == [seconds(2019, 12, 1), seconds(2020, 1, 1), seconds(2020, 2, 1)]


def test_a_workbook_with_two_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match="could be 'Old' or 'New'"):
        load(save(tmp_path, workbook(Old=FRAME, New=FRAME), "ratings.xlsx"))


@pytest.mark.parametrize(
    "content",
    ["user;item;rating\na;1;1,439\na;2;4,5\n", "user;item;rating;price\na;1;1,439;9,5\na;2;4;3\n"],
    ids=["in its column", "in another"],
)
def test_a_decimal_comma_elsewhere_settles_three_decimals(tmp_path, content):
    assert rows(load(save(tmp_path, content)))[0] == ("a", "1", 1.439)
