import pytest

from tests.library.formats.reading import PUMP_FIELD, edited, read, read_edited, refusal
from tests.naive import Field


def test_a_bayes_file_is_a_field():
    assert read_edited("pump.uai") == PUMP_FIELD


def test_factors_are_kept_as_given():
    text = "markov 3  1 2 4  2  2 1 0  0  2 5 1e300  1 7"
    assert read("a.uai", text) == Field([1, 2, 4], [[1, 0], []], [[5, 1e300], [7]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("BAYES", "\nID", "line 2: expected 'BAYES' or 'MARKOV', found 'ID'"),
        ("0.7", "0,7", "line 12: '0,7' is not a number"),
        ("2 3 2", "2 0 2", "from 1 up for the size of variable 1, found 0"),
        ("2 3 2", "2 2.5 2", "the size of variable 1, found 2.5"),
        ("2 3 2", "2 nan 2", "the size of variable 1, found nan"),
        ("3 0 1 2", "3 0 1 3", "the scope of factor 2 names variable 3"),
        ("3 0 1 2", "3 0 1 -1", "the scope of factor 2, found -1"),
        ("12", "11", "the table of factor 2 declares 11 entries, but its scope has 12"),
        ("0 1 0 1 0 1", "0 1", "cut short at the table of factor 2"),
        ("0 1 0 1 0 1", "0 1 0 1 0 1 2 1 1", "3 numbers follow"),
    ],
)
def test_refusals(old, new, message):
    assert message in refusal("pump.uai", edited("pump.uai", (old, new)))


def test_a_child_that_is_slowest_is_put_right_or_refused():
    one_parent = "BAYES 2 2 2 2 1 0 2 0 1 2 0.2 0.8 4 0.9 0.3 0.1 0.7"
    assert read("a.uai", one_parent).tables[1] == [0.9, 0.1, 0.3, 0.7]
    two_parents = "BAYES 3 2 2 2 1 3 0 1 2 8 0.9 0.8 0.7 0.6 0.1 0.2 0.3 0.4"
    assert "not certain" in refusal("a.uai", two_parents)


def test_tables_that_sum_to_one_both_ways_are_refused_only_in_pgmpys_layout():
    text = "BAYES\n2\n3 3\n1\n2 0 1\n\n9\n0.0 1.0 0.0 0.0 0.0 1.0 1.0 0.0 0.0"
    assert "not certain" in refusal("a.uai", text)
    assert read("a.uai", text + "\n").tables == [[0, 1, 0, 0, 0, 1, 1, 0, 0]]
