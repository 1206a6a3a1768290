import numpy as np
import pandas as pd
import pytest

from recbench.store.publishing import write_csv

TABLE = pd.DataFrame(
    {
        'a "name", quoted': ["a,b", 'say "é"', "two\nlines", "", None, "a,b"],
        "numbers": [0.0, -0.0, np.nan, 1e-7, -np.inf, 1e16 / 3],
        "narrow": np.array([0.1, 1, np.nan, 1e-7, 0.1, -2], np.float32),
        "counts": [1, -1, 0, 1, 10**12, 3],
        "gaps": pd.array([1, None, 3, 3, None, -4], "Int64"),
        "flags": [True, False] * 3,
        "mixed": [1, 1.0, True, None, ("a", "b"), [0.5]],
        "kinds": pd.Categorical(["x", "y,z", None, "x", "x", "x"]),
        "times": pd.to_datetime([0, 1, None, 86400, 1, 0], unit="s"),
        "nothing": [None] * 6,
    }
)


@pytest.mark.parametrize("table", [TABLE, TABLE[["numbers"]], TABLE[:0]])
def test_a_table_is_written_as_pandas_writes_it(table, tmp_path, monkeypatch):
    monkeypatch.setattr("recbench.store.publishing._ROWS_AT_ONCE", 4)
    write_csv(table, tmp_path / "ours.csv")
    table.to_csv(tmp_path / "theirs.csv", index=False, encoding="utf-8-sig")
    assert (tmp_path / "ours.csv").read_bytes() == (tmp_path / "theirs.csv").read_bytes()


def test_only_text_that_starts_like_a_formula_is_marked(tmp_path):
    table = pd.DataFrame({"text": [" =1", "a"], "mixed": ["-1", -1], "number": [-1, -2]})
    write_csv(table, tmp_path / "table.csv", "utf-8")
    assert (tmp_path / "table.csv").read_text().splitlines()[1:] == ["' =1,'-1,-1", "a,-1,-2"]
