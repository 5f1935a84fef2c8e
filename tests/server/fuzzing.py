"""Seeded requests: valid ones, and the same with a few fields or bytes spoilt."""

import math

from google.protobuf.descriptor import FieldDescriptor as Field

from rankone.v1 import inference_pb2 as pb
from tests.server.messages import json_file

_INTEGERS = [0, 1, -1, -2, 2, 3, 9, 1000, 2**31 - 1, -(2**31)]
_ODD_VALUES = {
    Field.CPPTYPE_DOUBLE: [0, 1, -0.0, -1, 2, 5e-324, 1e-300, 1e308, 1 - 1e-16, math.inf, math.nan],
    Field.CPPTYPE_INT32: _INTEGERS,
    Field.CPPTYPE_UINT32: [0, 1, 2, 9, 100],
    Field.CPPTYPE_UINT64: [0, 2**64 - 1],
    Field.CPPTYPE_ENUM: _INTEGERS,
    Field.CPPTYPE_BOOL: [False, True],
    Field.CPPTYPE_STRING: ["", "v0", "v1", "0", "true", "\0", "é.", "9.F", "example", "x" * 9000],
}
_FILES = {
    "m.uai": b"MARKOV\n3\n2 1 3\n2\n2 0 1\n2 0 2\n2\n1 0\n6\n1 2 3 0 5 6\n",
    "m.bif": b"network n {} variable a { type discrete [2] { x, y }; }"
    b" probability (a) { table 0.5, 0.5; }",
    "m.net": b'net {} node a { states = ("x" "y"); } potential (a) { data = (0.5 0.5); }',
    "m.xdsl": b'<smile version="1.0" id="n"><nodes><cpt id="a"><state id="x"/><state id="y"/>'
    b"<probabilities>0.5 0.5</probabilities></cpt></nodes></smile>",
    "m.xml": b'<BIF VERSION="0.3"><NETWORK><VARIABLE><NAME>a</NAME><OUTCOME>x</OUTCOME></VARIABLE>'
    b"<DEFINITION><FOR>a</FOR><TABLE>1</TABLE></DEFINITION></NETWORK></BIF>",
}


def grid_request(rng):
    height, width = rng.randint(1, 8), rng.randint(1, 8)
    cells = [(row, column) for row in range(height) for column in range(width)]
    mines = set(rng.sample(cells, rng.randint(0, len(cells) // 2)))
    revealed = rng.random()

    def mark(row, column):
        if (row, column) in mines:
            return rng.choice("..F")
        around = sum(max(abs(r - row), abs(c - column)) == 1 for r, c in mines)
        return str(around) if rng.random() < revealed else "."

    request = pb.InferGridRequest(
        rows=["".join(mark(row, column) for column in range(width)) for row in range(height)],
        trust_flags=rng.random() < 0.5,
        method=rng.choice([0, 0, 0, 1, 2, 3]),
        **rng.choice([{"mines": len(mines) + rng.choice([0, 0, 1])}, {"density": rng.random()}]),
    )
    if rng.random() < 0.3 and len(cells) < 30:
        request.noise.sensitivity = rng.choice([1, 0.9])
        request.noise.specificity = rng.choice([1, 0.8])
    if not request.method and rng.random() < 0.5:
        request.next_clues[:] = rng.choices(range(len(cells)), k=rng.randint(0, 3))
        request.wrap = rng.random() < 0.2
        for row, column in rng.sample([(0, 1), (2, -1), (-9, 0), (1, 1)], rng.choice([0, 0, 3])):
            request.neighbours.add(row=row, column=column)
        if rng.random() < 0.5:
            request.sample.count = 3
    return request


def _rows(rng, count, size):
    values = []
    for _ in range(count):
        row = [rng.choice([0, rng.random(), rng.random()]) for _ in range(size)]
        row[rng.randrange(size)] += 0.1
        values += [value / sum(row) for value in row]
    return values


def _node(rng, name, sizes):
    """A node of any kind whose parents are among `sizes`, and its number of states."""
    kind = rng.choice(["table", "table", "count", "sum", "by_count", "or", "and", "max"])
    if not sizes:
        kind = "table"
    choices = [parent for parent in sizes if sizes[parent] == 2 or kind not in ("or", "and")]
    parents = rng.sample(choices, rng.randint(0, min(len(choices), 3 if kind == "table" else 6)))
    top = sum(sizes[parent] - 1 for parent in parents)
    size = {"sum": top + 1, "count": 2, "or": 2, "and": 2}.get(kind, rng.choice([1, 2, 2, 2, 3]))
    node = pb.Node(name=name, parents=parents, states=map(str, range(size)))
    if kind == "table":
        node.table.values[:] = _rows(rng, math.prod(sizes[parent] for parent in parents), size)
    elif kind == "max":
        node.noisy_max.leak[:] = _rows(rng, 1, size)
        for parent in parents:
            node.noisy_max.links.add(values=_rows(rng, sizes[parent], size))
    elif kind in ("or", "and"):
        gate = getattr(node, f"noisy_{kind}")
        gate.links[:] = [rng.choice([0, 1, rng.random()]) for _ in parents]
        gate.leak = rng.choice([0, 0.1])
    else:
        node.count.SetInParent()
        if kind == "count":
            setattr(node.count, rng.choice(["exactly", "at_least"]), rng.randint(0, top))
        elif kind == "by_count":
            node.count.by_count.values[:] = _rows(rng, top + 1, size)
        if all(sizes[parent] == 2 for parent in parents) and rng.random() < 0.5:
            node.count.sensitivity[:] = [0.9]
            node.count.specificity[:] = [rng.uniform(0.5, 1) for _ in parents]
    return node, size


def infer_request(rng):
    if rng.random() < 0.1:
        name, content = rng.choice(list(_FILES.items()))
        return pb.InferRequest(file=pb.ModelFile(name=name, content=spoil_bytes(rng, content)))
    request = pb.InferRequest(packed=rng.random() < 0.5, method=rng.choice([0, 0, 0, 1, 2, 3]))
    sizes = {}
    for index in range(rng.randint(1, 9)):
        node, size = _node(rng, f"v{index}", sizes)
        request.network.nodes.append(node)
        sizes[node.name] = size
    if rng.random() < 0.1:
        request.file.CopyFrom(json_file(request.network))
    observed = {name: rng.randrange(size) for name, size in sizes.items() if rng.random() < 0.25}
    if rng.random() < 0.5:
        request.packed_evidence[:] = [observed.get(name, -1) for name in sizes]
    else:
        request.evidence.update({name: str(state) for name, state in observed.items()})
    for name, size in sizes.items():
        if rng.random() < 0.1:
            request.likelihoods[name].values[:] = _rows(rng, 1, size)
    request.targets[:] = rng.choices(list(sizes), k=rng.choice([0, 0, 1, 3]))
    if rng.random() < 0.1:
        request.interventions["v0"] = "0"
        request.allowed[rng.choice(list(sizes))].states[:] = ["0", "1"]
    if not request.method and rng.random() < 0.6:
        question = rng.choice(request.DESCRIPTOR.oneofs_by_name["question"].fields).name
        getattr(request, question).SetInParent()
        if question == "sensitivity":
            request.sensitivity.state, request.targets[:] = "0", [rng.choice(list(sizes))]
    return request


def spoil(rng, message):
    """Changes a few fields of the message, at any depth, or none."""
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        holder, field = rng.choice(list(_fields(message)))
        _spoil_field(rng, holder, field)
    return message


def _fields(message):
    for field in message.DESCRIPTOR.fields:
        if not field.containing_oneof or not field.message_type or message.HasField(field.name):
            yield message, field
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for child in value if field.is_repeated else [value]:
                yield from _fields(child)
        elif field.name == "likelihoods":
            for name in sorted(value):
                yield from _fields(value[name])


def _spoil_field(rng, message, field):
    value = getattr(message, field.name)
    if field.name == "evidence":
        value[rng.choice(["v0", "v1", "?"])] = rng.choice(_ODD_VALUES[Field.CPPTYPE_STRING])
    elif field.message_type or rng.random() < 0.1:
        message.ClearField(field.name)
    elif field.type == Field.TYPE_BYTES:
        setattr(message, field.name, spoil_bytes(rng, value))
    elif field.is_repeated:
        start = rng.randrange(len(value) + 1)
        items = list(value)
        odd = rng.choices(_ODD_VALUES[field.cpp_type], k=rng.choice([0, 1, 1, 1]))
        items[start : start + rng.choice([0, 1, 1, 1])] = odd
        value[:] = items
    else:
        setattr(message, field.name, rng.choice(_ODD_VALUES[field.cpp_type]))


def spoil_bytes(rng, data):
    spoilt = bytearray(data)
    for _ in range(rng.randint(0, 2)):
        start = rng.randrange(len(spoilt) + 1)
        patch = rng.choice([b"", b"0", b"-", b"9999999999", b"e308", rng.randbytes(1)])
        spoilt[start : start + rng.randint(0, 2)] = patch
    return bytes(spoilt)
