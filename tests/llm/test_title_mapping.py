"""From what a language model writes to items."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recbench.llm import Titles

FILMS = {
    "toy": "Toy Story (1995)",
    "matrix": "Matrix, The (1999)",
    "sabrina-new": "Sabrina (1995)",
    "sabrina-old": "Sabrina (1954)",
    "children": "City of Lost Children, The (Cité des enfants perdus, La) (1995)",
    "postino": "Postino, Il (The Postman) (1994)",
    "postman": "Postman, The (1997)",
    "avventura": "Avventura, L' (1960)",
    "miserables": "Misérables, Les (1995)",
    "godfather": "Godfather, The (1972)",
    "godfather-2": "Godfather: Part II, The (1974)",
    "wallace": "Wallace & Gromit (1996)",
    "odyssey": "2001: A Space Odyssey (1968)",
    "angry": "12 Angry Men (1957)",
    "women": "Women, The (1939)",
    "three": "3 Women (1977)",
    "wars": "Star Wars: Episode IV - A New Hope (1977)",
    "red": "Three Colors: Red (1994)",
    "white": "Three Colors: White (1994)",
    "bomb": "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1963)",
    "tokyo": "東京物語",
}


@pytest.mark.parametrize(
    ("line", "item"),
    [
        ("The Matrix", "matrix"),
        ("Matrix", "matrix"),
        ("12) the matrix (1999)", "matrix"),
        ("**3.** *The Matrix* (1999)", "matrix"),
        ("1. **The Matrix** - a hacker wakes up", "matrix"),
        ("- “The Matrix” by the Wachowskis", "matrix"),
        ('2. "Matrix, The (1999)": since you liked Alien (1979)', "matrix"),
        ("1.Toy Story, 1995", "toy"),
        ("Toy Story (1996)", "toy"),
        ("Toy Story (1999)", None),
        ("Toy Story 2", None),
        ("Toy Story 2 (1995)", None),
        ("Toy Story II", None),
        ("**Toy Story** 2", None),
        ("Toy Story (Part 2)", None),
        ("Toy Story: Part 2 (1995)", None),
        ("Toy Stories", None),
        ("Sabrina (1954)", "sabrina-old"),
        ("Sabrina [1995]", "sabrina-new"),
        ("Sabrina", "sabrina-new"),
        ("Sabrina (1975)", None),
        ("The City of Lost Children", "children"),
        ("La Cite des Enfants Perdus (1995)", "children"),
        ("Il Postino", "postino"),
        ("The Postman", "postman"),
        ("The Postman (1994)", "postino"),
        ("L\N{RIGHT SINGLE QUOTATION MARK}Avventura", "avventura"),
        ("Les Miserables", "miserables"),
        ("The Godfather Part 2", "godfather-2"),
        ("The Godfather: Part III", None),
        ("Wallace and Gromit", "wallace"),
        ("Wallace &amp; Gromit", "wallace"),
        ("2001: A Space Odyssey", "odyssey"),
        ("4. 2001: A Space Odyssey", "odyssey"),
        ("Twelve Angry Men", "angry"),
        ("3. Women", "women"),
        ("3. 3 Women", "three"),
        ("Star Wars (1977)", "wars"),
        ("Star Wars", None),
        ("Toy Story: The First One (1995)", "toy"),
        ("Toy Story: That Time Forgot", None),
        ("Dr. Strangelove (1963)", "bomb"),
        ("Three Colors (1994)", None),
        ("Three Colors: Blue (1994)", None),
        ("1. 東京物語", "tokyo"),
        ("1. 東京", None),
        ("1.", None),
        ("", None),
    ],
)
def test_a_line_names_its_item_or_none(line, item):
    assert Titles(FILMS).find(line) == item


def test_a_catalogue_without_years_takes_any_year_and_its_first_duplicate():
    titles = Titles({"9": "Cape Fear", "1": "Cape Fear", "2": "Usual Suspects, The"})
    assert titles.read("Cape Fear (1962)\nThe Usual Suspects (1995)") == ["9", "2"]


@pytest.mark.parametrize(
    "reply",
    [
        "Sure:\n\n1. The Matrix\n   - Sabrina\n2. Nothing Real\n\n3. Toy Story\nEnjoy!",
        "<think>\n1. Sabrina\n</think>\n1. The Matrix\n2. Nothing Real\n3. Toy Story",
        "Try these.\n* The Matrix\n* Nothing Real\n* Toy Story",
        "My picks:\r\nThe Matrix\r\nNothing Real\r\nToy Story",
    ],
)
def test_only_the_entries_of_a_reply_take_places(reply):
    assert Titles(FILMS).read(reply) == ["matrix", None, "toy"]


@given(st.text(), st.sampled_from(sorted(FILMS)), st.integers(2, 9))
def test_any_text_can_be_read_and_no_sequel_passes_for_its_original(text, item, number):
    titles = Titles(FILMS)
    assert set(titles.read(text)) <= {*FILMS, None}
    assert titles.find(f"{FILMS[item].partition(' (')[0]} {number}") != item


def _natural(title):
    name = title[:-6].partition(" (")[0].strip()
    for article in ["The", "A", "An", "La", "Le", "Les", "El", "Il", "Der", "Das", "Die", "L'"]:
        if name.endswith(f", {article}"):
            return f"{article} {name.removesuffix(f', {article}')}"
    return name


def test_on_the_films_of_movielens(shared_data):
    lines = (shared_data / "ml-1m" / "movies.dat").read_text("latin-1").splitlines()
    films = dict(line.split("::")[:2] for line in lines)
    titles = Titles(films)
    for item, title in films.items():
        assert titles.find(f"7. **{_natural(title)}** {title[-6:]} - a good one") == item

    later = pd.read_csv(shared_data / "ml-latest-small" / "movies.csv", dtype=str)
    absent = later.loc[~later["movieId"].isin(films), "title"]
    # Those that match share a name and nearly a year: Saturn 3 is of 1979 here, and of 1980 there.
    assert len(absent) == 6793
    assert sum(titles.find(title) is not None for title in absent) <= 12
