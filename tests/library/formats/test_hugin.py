import pytest

from tests.library.formats.reading import PUMP, edited, read, read_edited, refusal

FILTER_STATES = 'states = ("clean" "worn" "blocked");'
BLANK_STATES = 'states = ("" "" "");'


@pytest.mark.parametrize(
    "edits",
    [
        [('"clean" "worn" "blocked"', "clean worn blocked")],
        [("data = ( 0.9 0.1 );", "data\n=(9E-1\t.1)")],
        [("( 0 1 )( 0 1 )( 0 1 )", "0 1 0 1 0 1")],
        [("experience", "model_nodes = (); model_data = ( ); fading")],
        [("node power\n{", "node power{")],
    ],
)
def test_other_spellings(edits):
    assert read_edited("pump.net", *edits) == PUMP


def test_a_lone_class_is_a_network():
    text = edited("pump.net")
    pump = f"class pump {{ inputs = (); outputs = (flow);\n{text[text.index('node power') :]}}}"
    assert read("pump.net", pump) == PUMP
    assert "more than one class" in refusal("pump.net", pump + " class plant {}")


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        (r'states = ("(0, 5%]" "say \"a;b\"" "c\\");', ["(0, 5%]", 'say "a;b"', "c\\"]),
        (BLANK_STATES, ["0", "1", "2"]),
        (BLANK_STATES + "subtype = number; state_values = (1 2.5 4);", ["1", "2.5", "4"]),
        ("subtype = interval; state_values = (0 1 5 infinity);", ["0-1", "1-5", "5-infinity"]),
        ('states = ("" ""); subtype = boolean;', ["false", "true"]),
        (FILTER_STATES + "subtype = number; state_values = (1 2 3);", PUMP[1].states),
    ],
)
def test_state_names(attributes, states):
    assert read_edited("pump.net", (FILTER_STATES, attributes))[1].states == states


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("discrete node", "continuous node", "line 12: continuous node 'filter' is not supported"),
        ("discrete node", "decision", "decision node 'filter'"),
        ("discrete node", "discrete decision", "decision node 'filter'"),
        ("discrete node", "utility", "utility node 'filter'"),
        ("discrete node", "discrete function", "function node 'filter'"),
        ("discrete node filter", "instance filter : part ()", "instance node 'filter'"),
        ("discrete node", "temporal clone", "temporal node 'filter'"),
        ("experience = ", "model_data = ", "line 28: node 'flow' is defined by 'model_data'"),
        ("experience = ", "data = ", "line 28: the attribute 'data' is given twice"),
        ("data = ( 0.9 0.1 );", "", "line 20: the potential of node 'power' has no 'data'"),
        ("potential (power) { data = ( 0.9 0.1 ); }", "", "node 'power' has no probabilities"),
        ("flow | power", "flow power |", "joint potentials"),
        ("( 0.8 0.2 )", "( normal(0, 1) )", "line 25: 'normal' is not a number"),
        ("( 0.8 0.2 )", "( 0.8 0.2", "brackets in the data of node 'flow'"),
        (FILTER_STATES, "", "node 'filter' has no states"),
        ('"blocked");', '"blocked") label = "x";', "line 14: expected one list"),
        ("label =", "label", "line 9: expected 'attribute = value;', found 'label'"),
    ],
)
def test_refusals(old, new, message):
    assert message in refusal("pump.net", edited("pump.net", (old, new)))
