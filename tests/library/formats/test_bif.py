import pytest

from tests.library.formats.reading import PUMP, edited, read, read_edited, refusal

TEXT = edited("pump.bif")
ROWS = TEXT[TEXT.index("(on, blocked)") : TEXT.rindex("}")]
STATE_SLOWEST = "table 0.99 0.8 0.25 0 0 0 0.01 0.2 0.75 1 1 1;"


@pytest.mark.parametrize(
    "edits",
    [
        [(ROWS, STATE_SLOWEST)],
        [(",", " "), ("|", " ")],
        [(", ", ","), ("( ", "("), (" )", ")"), (" {", "{"), (" | ", "|")],
        [("power", '"power"'), ("worn", '"worn"')],
        [("table 0.9,", "default 9e-1,")],
        [("0.8, 0.2;", ".8, // most of the time\n +0.2")],
        [("}\nvariable", "};\nVARIABLE")],
        [("  default", '  property "a; b" c;\n  default')],
        [("20);", "20) {nested};")],
    ],
)
def test_other_spellings(edits):
    assert read_edited("pump.bif", *edits) == PUMP


def test_probabilities_may_come_before_variables():
    split = TEXT.index("probability")
    assert read("pump.bif", TEXT[split:] + TEXT[:split]) == PUMP


@pytest.mark.parametrize(
    ("written", "state"),
    [
        *[(bare, bare) for bare in ["<5", ">=7.5", "a/b", "(1_2]", "(2_3)", "table", "a bit worn"]],
        ('"a, b) // c;"', "a, b) // c;"),
    ],
)
def test_unusual_states(written, state):
    _, parent, child = read_edited("pump.bif", ("worn", written))
    assert parent.states == ["clean", state, "blocked"]
    assert child == PUMP[2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("default 0, 1;", "", "node 'flow' is missing the row 'off, clean'"),
        (ROWS, "", "node 'flow' has no probabilities"),
        ("(on, worn)", "(on, clean)", "line 25: node 'flow' has the row 'on, clean' twice"),
        ("(on, worn)", "(on, torn)", "line 25: a row of node 'flow' names 'torn'"),
        ("(on, worn)", "(on)", "one state for each of its 2 parents"),
        ("0.8, 0.2", "0.8", "line 25: a row of node 'flow' has 1 numbers, but needs 2"),
        ("0.8, 0.2", " ", "has 0 numbers"),
        ("0.8, 0.2", "0,8 0,2", "has 4 numbers"),
        ("0.8, 0.2", "0.8,\n20%", "line 26: '20%' is not a number"),
        ("0.9, 0.1", "0.9", "the table of node 'power' has 1 numbers"),
        ("default 0, 1;", STATE_SLOWEST, "'table' as well as other rows"),
        ("default 0, 1;", "default 0 1; default 1 0;", "two 'default' rows"),
        ("default 0, 1;", "property function max;", "line 24: node 'flow' has 'property function"),
        ("default 0, 1;", "default 0 1; property unended", "does not end in ';'"),
        ("default 0, 1;", "noisy 0 1;", "line 24: expected 'table', 'default'"),
        ("discrete [ 2 ] { on, off }", "continuous", "line 6: node 'power' has 'type continuous'"),
        ("[ 3 ]", "[ 4 ]", "line 10: node 'filter' declares 4 states but lists 3"),
        ("[ 3 ] { clean, worn, blocked }", "[ 0 ] { }", "node 'filter' has no states"),
        ("worn, blocked }", "worn, worn }", "node 'filter' has the state 'worn' twice"),
        ("variable filter", "variable power", "node 'power' is declared twice"),
        ("variable filter", "decision filter", "line 9: expected 'network', 'variable' or"),
        ("( power )", "( mains )", "node 'mains' has probabilities but is not declared"),
        ("| power", "| mains", "node 'flow' has the unknown parent 'mains'"),
        ("flow | power,", '"flow", "power" |', "one node before the bar"),
        ("( filter ) {\n  table 0.7, 0.2", "( power ) { table 0.9", "given probabilities twice"),
        ("0.2;\n}", "0.2;\n} /* variable lost", "line 26: expected 'network'"),
        ("0.2;\n}", "0.2;", "line 21: this '{' is never closed"),
    ],
)
def test_refusals(old, new, message):
    assert message in refusal("pump.bif", edited("pump.bif", (old, new)))
