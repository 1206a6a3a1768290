"""Titles, from a file to the prompt, the report and the CSV."""

import json

import pandas as pd
import pytest

from recbench import InputError
from recbench.data.own import OwnFiles
from support.commands import recbench
from support.files import load, save
from support.ratings import TITLES, generate

RATINGS = "user,item,rating\na,1,4\na,2,3\nb,1,5\nb,3,1\n"


def titles(folder, content, **options):
    return load(save(folder, RATINGS), items=save(folder, content, "names"), **options).titles


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n1,"Misérables, Les",Drama\n2,Up & Away…,A|B\n',
        "1::Misérables, Les::Drama\n2::Up &amp; Away&#8230;::A|B\n".encode("latin-1"),
        "1|Misérables, Les|0\n2|Up & Away…|1\n".encode("cp1252"),
        "Name;ID\n Mise\u0301rables,  Les ;1.0\nUp\xa0& Away…;2.0\n;3.0\n",
        "{'asin': '1', 'title': u'Mis\\xe9rables, Les'}\n"
        "{'asin': '2', 'title': 'Up &amp; Away…'}\n",
        '{"item_id": 3}\n{"item_id": 1, "title": "Misérables, Les"}\n'
        '{"item_id": 2, "title": "Up & Away\\u2026"}',
    ],
    ids=range(6),
)
def test_every_form_of_a_title_file_gives_the_same_titles(tmp_path, content):
    assert titles(tmp_path, content) == {"1": "Misérables, Les", "2": "Up & Away…"}


def test_bare_quotes_and_ampersands_are_text(tmp_path):
    written = ['"Weird Al" sings', '"Open to the end', 'R&B&notes, 12"']
    content = "id\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(written, 1))
    assert list(titles(tmp_path, content).values()) == written


def test_a_python_literal_is_never_run(tmp_path):
    witness = tmp_path / "ran"
    content = (
        f"{{'asin': '1', 'title': 'A'}}\n{{'asin': '2', 'title': open({str(witness)!r}, 'w')}}"
    )
    with pytest.raises(InputError, match="line 2: not a whole record"):
        titles(tmp_path, content)
    assert not witness.exists()


@pytest.mark.parametrize(
    "content",
    ["sku,category,name\nx,Toys,Ball\n", "asin,brand\n1,Acme\n", "1,2003,Lee,Dinosaur Planet\n"],
)
def test_no_other_column_is_taken_for_the_titles(tmp_path, content):
    with pytest.raises(InputError, match=r"--set dataset\.columns\.title"):
        titles(tmp_path, content)


def test_the_columns_of_a_title_file_can_be_named(tmp_path):
    columns = {"title": "Bezeichnung"}
    assert titles(tmp_path, "sku,Bezeichnung\n1,Ball\n", columns=columns | {"titled_item": 1})
    assert titles(tmp_path, "1,2003,Up\n", columns={"title": 3}) == {"1": "Up"}


def test_titles_for_other_items_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"none of the rated items\. Its ids look like 'tt1'"):
        titles(tmp_path, "id,title\ntt1,Heat\n")
    with pytest.raises(InputError, match=r"Every title in .* is empty"):
        titles(tmp_path, "id,title\n1,\n")


def test_several_titles_for_one_item_are_pointed_out(tmp_path):
    data = load(save(tmp_path, RATINGS), items=save(tmp_path, "id,title\n1,B\n1,A\n", "names"))
    assert data.titles == {"1": "A"}
    assert "several titles to 1 of its items" in data.notes[0]


def test_the_headlines_of_reviews_never_pass_for_titles(tmp_path):
    events = generate()
    named = events.assign(title=events.item_id.map(TITLES))
    assert load(save(tmp_path, named.to_csv())).titles == TITLES
    headlines = events.assign(title=events.rating.map({5: "Loved it", 2: "Dull"}))
    with pytest.raises(InputError, match="would give ratings away"):
        load(save(tmp_path, headlines.to_csv()))
    data = load(save(tmp_path, headlines.assign(review_text="…").to_csv()))
    assert (data.titles, "seem to head reviews" in data.notes[0]) == ({}, True)


def test_a_dataframe_is_read_by_the_same_rules():
    dataset = OwnFiles(OwnFiles.Options())
    dataset.frames = {
        "path": pd.DataFrame({"User": ["007", 7, None], "movieId": [1.0, 2.0, 2.0], "stars": 4}),
        "items": pd.DataFrame({"movieId": [1], "title": ["A &amp; B"]}).set_index("movieId"),
    }
    data = dataset.load()
    assert data.events.to_numpy().tolist() == [["007", "1", 4], ["7", "2", 4]]
    assert data.titles == {"1": "A & B"}
    assert "row 3: no user" in dataset.accounts[0].notes()[0]


def test_awkward_titles_stay_plain_text_everywhere_in_any_locale(neox, workspace, tmp_path):
    title = '=Amélie "{0}" {{ 7*7 }} <b>[red]<|endoftext|>'
    names = pd.DataFrame({"item": list(TITLES), "title": title}).to_csv(index=False)
    done = recbench(
        *("eval", "--json", "--model", "tallrec", "--leak", "in-domain", "--backbone", neox),
        *("--data", save(tmp_path, generate(users=8).to_csv(index=False))),
        *("--items", save(tmp_path, names.encode("latin-1"), "names.csv")),
        *("--workspace", workspace, "--set", "leak.training.epochs=1"),
        *("--set", "history.length=1", "--set", "bootstrap_draws=100"),
        LC_ALL="C",
        PYTHONUTF8="0",
        PYTHONCOERCECLOCALE="0",
    )
    assert done.returncode == 0, done.stderr
    folder = workspace / json.loads(done.stdout)["report"].removesuffix("report.html")
    assert f'Enjoy "{title}"?' in (folder / "leak-sample.txt").read_text(encoding="utf-8")
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "tallrec on data.csv" in page
    assert "=Amélie &#34;{0}&#34; {{ 7*7 }} &lt;b&gt;[red]&lt;|endoftext|&gt;" in page
    assert set(pd.read_csv(folder / "predictions.csv").title) == {f"'{title}"}
