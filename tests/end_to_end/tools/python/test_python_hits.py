import numpy as np
import pandas as pd
import pytest
from hit_lists import LOCAL, from_file, plain_coincidences, random_hits
from package import api


def as_held(hits, form):
    columns = {name: hits[name] for name in hits.dtype.names} | {"note": np.full(len(hits), "text")}
    return {"records": hits, "swapped": hits.astype(hits.dtype.newbyteorder(">")), "dict": columns}.get(
        form, pd.DataFrame(columns)
    )


@pytest.mark.filterwarnings("ignore:.*hold no plain numbers are left out. note")
@pytest.mark.parametrize("form", ["records", "swapped", "dict", "data frame"])
def test_a_table_in_python_gives_what_its_file_gives(tmp_path, form):
    hits = np.random.default_rng(2).permutation(random_hits(5000))
    np.save(tmp_path / "hits.npy", hits)
    pipeline = from_file(tmp_path / "hits.npy", LOCAL)
    wanted = api.run(pipeline).candidates
    assert len(wanted["stage"]) == len(plain_coincidences(hits))
    for found in api.run(pipeline, as_held(hits, form)).candidates, api.plan(pipeline)(as_held(hits, form)):
        np.testing.assert_equal(dict(found), dict(wanted))


def test_an_array_of_rows_has_numbered_columns():
    pipeline = from_file("unused", LOCAL, hits={"time": 0, "module": 2, "pmt": 1})
    found = api.plan(pipeline)(np.array([[900, 1, 4], [7, 0, 3], [910, 2, 4], [20, 0, 3]]))
    assert found["index.time"].tolist() == [900]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"t": [1, 2], "dom": [0], "pmt": [0, 1], "tot": [1, 1]}, "t has 2, dom has 1"),
        ({"t": ["1", "2"], "dom": [0, 0], "pmt": [0, 1], "tot": [1, 1]}, "'t'"),
        ({"t": [1, 2], "dom": [0, 5], "pmt": [0, 1], "tot": [1, 1]}, "in hit 2"),
        ({"t": [1, 2], "pmt": [0, 1], "tot": [1, 1]}, "'dom'"),
        ({}, "it has none"),
        (np.zeros(9), "must be a table"),
    ],
)
def test_a_table_that_is_no_list_of_hits_is_refused(table, cause):
    with pytest.raises(api.InputError, match=cause):
        api.run(from_file("unused", LOCAL), table)
