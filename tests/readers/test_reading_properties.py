"""Seeded property tests of the readers. Python's csv module writes, and is the second opinion."""

import csv
import io
import json
from contextlib import suppress
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recbench import InputError
from recbench.readers import cells
from recbench.readers.formats import files
from support.files import described, load, rows, save
from support.forms import SAME

ids = st.sampled_from(["007", "7", "NA", "[PAD]", "Zoë", "a b", "x,y", 'q"q', "s;t", "000255478X"])
ratings = st.integers(1, 10).map(lambda halves: halves / 2)
events = st.lists(
    st.tuples(ids, ids, ratings, st.integers(10**9, 2 * 10**9)), min_size=1, max_size=30
)
notes = st.text('ab ,;"\t\n|', max_size=8)
TIMES = [str, lambda t: str(t * 1000), lambda t: datetime.fromtimestamp(t, UTC).isoformat()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@settings(max_examples=200)
@given(events, st.data())
def test_whatever_the_csv_module_writes_is_read_back(folder, events, data):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    point, time, order = choose(".", ","), choose(*TIMES), data.draw(st.permutations(range(5)))
    table = [("User", "item id", "RATING", "time", "note")]
    table += [
        (u, i, str(r).replace(".", point), time(t), data.draw(notes)) for u, i, r, t in events
    ]
    content = io.StringIO(choose("", "Ratings\n\n"), newline="")
    content.seek(0, io.SEEK_END)
    dialect = {"delimiter": choose(*",;\t|"), "quoting": choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)}
    writer = csv.writer(content, **dialect)
    writer.writerows([row[place] for place in order] for row in table)
    saved = content.getvalue().replace("\r\n", choose("\n", "\r\n", "\r", "\n\n"))
    path = save(folder, saved.encode(choose("utf-8", "utf-8-sig", "latin-1", "utf-16")))
    # Small chunks put a boundary inside line ends, characters and quoted cells.
    with patch.object(files, "CHUNK", choose(61, 256, 2**20)):
        assert rows(load(path)) == events


@given(events)
def test_json_lines_are_read_back(folder, events):
    lines = (
        json.dumps(dict(zip(("user", "item", "rating", "time"), e, strict=True))) for e in events
    )
    assert rows(load(save(folder, "\n".join(lines)))) == events


@given(events, st.sets(st.integers(0, 29)), st.sampled_from([40, 2**20]))
def test_bad_rows_are_listed_by_their_own_lines(folder, events, spoiled, chunk):
    lines = [f"{u}\t{i}\t{r}\t{t}" for u, i, r, t in events] * 2
    spoiled = sorted(at for at in spoiled if at < len(events) - 1)
    for at in spoiled:
        lines[at] = ["a\tb", '"a\tb\tx\t1500000000', "a\tb\t3\tsoon"][at % 3]
    path = save(folder, "\n".join(["user\titem\trating\ttime", *lines, ""]))
    with patch.object(files, "CHUNK", chunk):
        [account] = described(path, max_bad_share=1)["files"]
    listed = sorted(line for entry in account["left_out"] for line in entry["lines"])
    assert listed == [at + 2 for at in spoiled]
    assert account["rows"] == len(lines) - len(spoiled)


@settings(max_examples=500)
@given(st.sampled_from(sorted(SAME)), st.data())
def test_a_damaged_file_never_gives_a_traceback_or_a_row_from_nowhere(folder, form, data):
    content = SAME[form] if isinstance(SAME[form], bytes) else SAME[form].encode()
    start, length = (
        data.draw(st.integers(0, len(content))),
        data.draw(st.sampled_from([0, 1, 5, 9999])),
    )
    junk = data.draw(
        st.binary(max_size=3) | st.sampled_from([b'"', b",", b"-", b"e9", b"{", b"\0"])
    )
    path = save(folder, content[:start] + junk + content[start + length :])
    with suppress(InputError):
        document = described(path, max_bad_share=1)
        assert document["rows"] == document["files"][0]["rows"] <= 4
        json.dumps(document, allow_nan=False)


def test_a_hopeless_file_is_not_read_to_its_end(folder):
    path = save(folder, "user,item\na,b\n" + "a,b,c,d,e\n" * 5000)
    with (
        patch.object(files, "CHUNK", 1000),
        patch.object(cells, "_HOPELESS", 100),
        pytest.raises(InputError, match=r"That is \d{3,4} of") as refusal,
    ):
        load(path)
    assert "5,000" not in str(refusal.value)
