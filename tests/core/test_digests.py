import hashlib
import json

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from recbench.core.digests import list_digest, table_key

texts = st.text(st.sampled_from('ab ,"\\[]~\x7f\n\0é'), max_size=3)


@given(st.lists(texts) | st.lists(texts | st.integers() | st.tuples(texts)))
def test_a_lists_digest_is_that_of_its_json(values):
    assert list_digest(values) == hashlib.sha256(json.dumps(values).encode()).hexdigest()


@given(st.lists(st.lists(st.sampled_from(["ab", "a", "b"]), max_size=2), max_size=4), st.data())
def test_a_tables_key_follows_its_values_and_not_their_identity(histories, data):
    def key(own, shared):
        first = {}
        cells = [tuple(json.loads(json.dumps(each))) for each in own]
        cells = [first.setdefault(each, each) if shared else each for each in cells]
        return table_key(pd.DataFrame({"history": pd.Series(cells, dtype=object)}))

    others = data.draw(st.permutations(histories))
    assert (key(histories, True) == key(others, False)) == (histories == others)
