"""The examples of docs/api.md are requests that work."""

import re
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToJson, Parse

from rankone.v1 import inference_pb2 as pb

MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
EXAMPLES = re.findall(r"grpcurl -plaintext -d '(.*?)'.*?InferenceService/(\w+)", MANUAL, re.DOTALL)


@pytest.mark.parametrize(("text", "rpc"), EXAMPLES, ids=[rpc for _, rpc in EXAMPLES])
def test_example(stub, text, rpc):
    response = MessageToJson(getattr(stub, rpc)(Parse(text, getattr(pb, f"{rpc}Request")())))
    assert '"probabilities"' in response or '"explanations"' in response
    assert '"error"' not in response
