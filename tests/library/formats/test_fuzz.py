"""Damaged samples are read or refused, and nothing else happens."""

import gzip
import random
import re

import pytest

from rankone import Network
from rankone.errors import InvalidInput
from rankone.formats import read_model
from tests.library.formats.reading import SAMPLES, edited

ROUNDS = 1500
TOKEN = re.compile(rb"\s+|[\w.]+|.", re.DOTALL)
ODD = [
    *b'-1 0 1e999 nan 99999999999999999999 null true [] {} "" /* // % # \\ &x; &#0; <a/>'.split(),
    *[b"", b" ", b"\0", b"\xff", b"\x1b[2J", b"\\u001b", "é٣\u2028".encode(), b"9" * 5000],
]


def damage(content, rng):
    pieces = TOKEN.findall(content) if rng.random() < 0.7 else content.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces) + 1)
        new = rng.choice([rng.choice(ODD), rng.choice(pieces), rng.randbytes(1), b""])
        pieces[at : at + rng.randint(0, 1)] = [new]
    return b"".join(pieces)


@pytest.mark.filterwarnings("ignore:Bool value:FutureWarning")
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("sample", SAMPLES)
def test_only_invalid_input_escapes(sample, packed):
    rng = random.Random(sample)
    content = edited(sample).encode()
    if packed:
        content = gzip.compress(content, mtime=0)
    refused = 0
    for _ in range(ROUNDS // 10 if packed else ROUNDS):
        try:
            model = read_model(sample, damage(content, rng))
        except InvalidInput as error:
            assert str(error).isprintable() and len(str(error)) < 1000
            refused += 1
        else:
            assert isinstance(model, Network)
    assert refused
