import pytest

from rankone_kernels.nodes import Field
from tests.server.formats.reading import PUMP_FIELD, edited, read, read_edited, refusal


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
