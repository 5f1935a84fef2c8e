"""Tables of cases, in every library of frames, against the same cases asked one by one."""

import sys
import threading

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from rankone import Cases, Column, InvalidInput, Network, Query, RankoneError, Table
from rankone_client import Client
from rankone_kernels import Engine
from tests.client.samples import P_WET, RAIN_IF_WET, lawn
from tests.kernels.samples import GATES, small_network
from tests.server.running import running_server

LIBRARIES = pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"]
)
COLUMNS = {
    "id": [5, 6, 7, 8, 9],
    "Grass": ["wet", None, "soggy", "", "DRY"],
    "rain": [None, True, None, None, False],
    "puddle": [None, None, None, None, True],
}


@LIBRARIES
def test_a_frame_comes_back_row_for_row_in_its_own_library(asker, make):
    frame = make(COLUMNS)
    result = asker.infer_frame(lawn(), frame, targets=["rain"], keep="id")
    assert type(result) is type(frame)
    result = nw.from_native(result)
    assert result.columns == ["id", "log_evidence", "P(rain=false)", "P(rain=true)", "error"]
    assert result["id"].to_list() == COLUMNS["id"]
    assert_allclose(result["P(rain=true)"].to_numpy(), [RAIN_IF_WET, 1, np.nan, 0.2, np.nan])
    assert_allclose(np.exp(result["log_evidence"].to_numpy()), [P_WET, 0.2, np.nan, 1, np.nan])
    assert result["error"].to_list() == [
        None,
        None,
        "'grass' has no state 'soggy'; it has 'dry', 'wet'",
        None,
        "this evidence has probability zero: 'rain' = 'false'; 'puddle' = 'true'",
    ]


@LIBRARIES
def test_an_empty_frame_has_its_columns(asker, make):
    result = nw.from_native(asker.infer_frame(lawn(), make({"rain": []}), targets="rain"))
    assert result.shape == (0, 4)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({7: [0.1, np.nan, 2.0]}, index=["x", "x", "z"]),
        pd.DataFrame({"7": np.array([0.1, np.nan, 2], np.float32)}),
        pd.DataFrame({"7": pd.Categorical(["0.1", None, "2"], ["unused", "2", "0.1"])}),
        pd.DataFrame({"7": ["0.1", pd.NA, 2]}),
        pl.DataFrame({"7": pl.Series([0.1, np.nan, 2], dtype=pl.Float32)}),
        pl.DataFrame({"7": pl.Series(["0.1", None, "2"], dtype=pl.Enum(["2", "0.1"]))}),
        pl.DataFrame({"7": pl.Series(["0.1", None, "2"], dtype=pl.Categorical)}),
        pa.table({"7": pa.chunked_array([[0.1], [None, 2.0]])}),
        pa.table(
            {
                "7": pa.chunked_array(
                    [pa.array(own).dictionary_encode() for own in (["0.1"], [None, "2"])]
                )
            }
        ),
    ],
    ids=range(9),
)
def test_every_type_of_column_finds_its_states(frame):
    result = Engine().infer_frame(Network().table(7, [0.2, 0.3, 0.5], states=["0.1", 1, 2]), frame)
    assert_allclose(np.exp(np.asarray(result["log_evidence"])), [0.2, 1, 0.5])
    if isinstance(frame, pd.DataFrame):
        assert result.index.equals(frame.index)


def test_a_column_of_mixed_objects_keeps_true_apart_from_one():
    network = Network().table("a", [0.2, 0.3, 0.5], states=["true", "1", "x"])
    result = Engine().infer_frame(network, pd.DataFrame({"a": [True, 1, "x", 1.0]}))
    assert_allclose(np.exp(result["log_evidence"]), [0.2, 0.3, 0.5, 0.3])


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pd.DataFrame({"gras": ["wet"], "rain": [True]}), r"close to 'grass'.*keep=\['gras'\]"),
        (pd.DataFrame({"id": [1]}), "no column is named"),
        (pd.DataFrame({"rain": [True], "RAIN": [True]}), "both 'rain'"),
        (pd.DataFrame([[True, True]], columns=["rain", "rain"]), "cannot be read"),
        (pd.DataFrame({"rain": [[1]]}), "does not hold states"),
        (pl.LazyFrame({"rain": [True]}), "rows in memory"),
        ([{"rain": True}], "DataFrame"),
    ],
    ids=range(7),
)
def test_a_doubtful_frame_is_refused_with_its_cause(asker, frame, cause):
    with pytest.raises(InvalidInput, match=cause):
        asker.infer_frame(lawn(), frame)


@pytest.mark.parametrize("seed", range(8))
def test_random_cases_match_single_queries(asker, seed):
    random = np.random.default_rng(seed)
    network = Network(small_network(random, [*GATES, Table], roots=3))
    variables, rows = network.variables, [1, 2, 13, 150][seed % 4]
    first, second, *names = variables
    shared = Query(
        {first: variables[first][0]} if seed % 2 else {},
        {second: random.random(len(variables[second]))} if seed % 3 == 0 else {},
        names[:2] if seed > 4 else (),
        "standard" if seed == 7 else "default",
    )
    columns = [
        Column(
            name,
            variables[name],
            np.where(
                random.random(rows) < 0.3, random.integers(len(variables[name]), size=rows), -1
            ),
        )
        for name in [second, *names]
    ]
    heard = []
    scores = asker.infer_cases(network, Cases(rows, columns), shared, progress=heard.append)
    assert sum(heard) == rows
    cases = [
        {name: labels[codes[row]] for name, labels, codes in columns if codes[row] >= 0}
        for row in range(rows)
    ]
    singles = asker.infer_batch(
        network, [shared._replace(evidence=shared.evidence | case) for case in cases]
    )
    for row, single in enumerate(singles):
        if isinstance(single, RankoneError):
            assert str(scores.errors[scores.failures[row]]) == str(single)
            assert np.isnan(scores.numbers[:, row]).all()
        else:
            assert_allclose(
                scores.numbers[:, row], [single.log_evidence, *single.probabilities], atol=1e-12
            )


def test_a_client_cuts_a_table_to_a_servers_limits_and_a_server_counts_its_rows():
    frame = pd.DataFrame({"grass": ["wet"] * 2999 + [f"wrong {n}" for n in range(301)]})
    with running_server("--max-answer=20kB", "--cores=2") as small, Client(small.target) as client:
        result = client.infer_frame(lawn(), frame)
        assert small.metric("rankone_queries_total", rpc="InferCases", code="OK") == 2999
    assert_allclose(result["P(rain=true)"][:2999], RAIN_IF_WET)
    assert all(f"'wrong {n}'" in error for n, error in enumerate(result["error"][2999:]))


def test_no_python_runs_for_each_row():
    def calls(rows):
        counted = []
        frame = pd.DataFrame({"grass": ["wet", "dry", None, "wet"] * (rows // 4)})
        threading.setprofile(lambda *_: counted.append(1))
        sys.setprofile(lambda *_: counted.append(1))
        try:
            engine.infer_frame(lawn(), frame)
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
        return len(counted)

    engine = Engine(cores=1)
    calls(400)
    assert calls(200_000) < 50_000
