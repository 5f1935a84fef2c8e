"""The optional corpus of inputs with right answers, found through RANKONE_CORPUS."""

import gzip
import json
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("RANKONE_CORPUS", ""))
needs_corpus = pytest.mark.skipif(
    "RANKONE_CORPUS" not in os.environ, reason="RANKONE_CORPUS is not set"
)


def cases(name):
    """The cases of one file, such as "boards/edge"."""
    with gzip.open(ROOT / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
