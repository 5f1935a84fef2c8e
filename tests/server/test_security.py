import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from rankone.v1 import inference_pb2 as pb
from rankone.v1.inference_pb2_grpc import InferenceServiceStub
from tests.server.certificates import make_certificates
from tests.server.messages import SMALL_GRID, SMALL_GRID_ANSWER, kind, rain, refusal
from tests.server.running import failed_start, health, running_server

TOKEN = "a-token-for-tests"
BEARER = [("authorization", f"Bearer {TOKEN}")]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("tls"))


def tls_options(files):
    return "--tls-cert", files.server_cert, "--tls-key", files.server_key


def tls_channel(server, files, identity=None):
    key_and_cert = [identity.client_key, identity.client_cert] if identity else []
    pems = [path.read_bytes() for path in (files.ca, *key_and_cert)]
    return grpc.secure_channel(server.target, grpc.ssl_channel_credentials(*pems))


def cannot_connect(channel):
    with channel:
        call = InferenceServiceStub(channel).InferGrid.future(SMALL_GRID, metadata=BEARER)
        return call.code() == grpc.StatusCode.UNAVAILABLE


@pytest.fixture(scope="module")
def guarded(files, tmp_path_factory):
    token_file = tmp_path_factory.mktemp("token") / "token"
    token_file.write_text(f"\ufeff{TOKEN}\r\n", "utf-8")  # as Notepad saves it
    options = "--token-file", token_file, "--log-level", "debug"
    with running_server(*tls_options(files), *options) as server:
        server.channel = tls_channel(server, files)
        yield server


def test_the_token_opens_the_service(guarded):
    assert guarded.stub.InferGrid(SMALL_GRID, metadata=BEARER).probabilities == SMALL_GRID_ANSWER


@pytest.mark.parametrize("value", [None, "", TOKEN, "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}"])
def test_anything_else_is_refused(guarded, value):
    metadata = [] if value is None else [("authorization", value)]
    stub = guarded.stub
    for method, request in [
        (stub.InferGrid, SMALL_GRID),
        (stub.ListModels, pb.ListModelsRequest()),
        (lambda items, **options: list(stub.StreamInfer(items, **options)), iter([])),
    ]:
        assert kind(refusal(method, request, metadata=metadata)) == ("UNAUTHENTICATED",) * 2
    assert guarded.metric("rankone_requests_total", rpc="ListModels", code="UNAUTHENTICATED")


def test_health_is_open_and_reflection_is_not(guarded):
    assert health(guarded.channel) == "SERVING"
    with pytest.raises(grpc.RpcError) as caught:
        ProtoReflectionDescriptorDatabase(guarded.channel).get_services()
    assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_tls_refuses_plain_text(guarded):
    assert cannot_connect(grpc.insecure_channel(guarded.target))


def test_logs_and_metrics_hold_no_token_or_evidence(guarded):
    for request in [
        pb.InferRequest(network=rain(), evidence={"rain": "private"}),
        pb.InferRequest(model="private"),
    ]:
        assert "private" in refusal(guarded.stub.Infer, request, metadata=BEARER).message
    assert guarded.logs("call_failed")[-1]["reason"] == "MODEL_NOT_FOUND"
    written = guarded.log_file.read_text() + repr(guarded.samples())
    assert "private" not in written
    assert TOKEN not in written


def test_mutual_tls_with_a_plain_port_for_probes(files, tmp_path):
    options = "--tls-client-ca", files.ca, "--health-port", 0
    with running_server(*tls_options(files), *options) as server:
        with tls_channel(server, files, identity=files) as channel:
            response = InferenceServiceStub(channel).InferGrid(SMALL_GRID)
            assert response.probabilities == SMALL_GRID_ANSWER
        assert cannot_connect(tls_channel(server, files))
        assert cannot_connect(tls_channel(server, files, identity=make_certificates(tmp_path)))
        with grpc.insecure_channel(f"127.0.0.1:{server.ports['health_port']}") as probe:
            assert health(probe) == "SERVING"
            call = InferenceServiceStub(probe).InferGrid.future(SMALL_GRID)
            assert call.code() == grpc.StatusCode.UNIMPLEMENTED


def test_half_a_setup_never_starts_an_open_server(files, tmp_path):
    (tmp_path / "empty").write_text("\n")
    assert "needs both" in failed_start("--tls-client-ca", files.ca)
    wrong_key = "--tls-cert", files.server_cert, "--tls-key", files.client_key
    assert "its unencrypted key" in failed_start(*wrong_key)
    assert "must hold the token" in failed_start("--token-file", tmp_path / "empty")
