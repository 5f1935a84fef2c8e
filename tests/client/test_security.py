import pytest
from numpy.testing import assert_allclose

from rankone_client import Client, InvalidInput, Unauthenticated, Unavailable
from rankone_client.cli.options import flag
from tests.client.samples import BOARD, BOARD_ANSWER
from tests.client.test_load import LOAD, needs_locust, run
from tests.server.certificates import make_certificates
from tests.server.running import running_server


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server behind mutual TLS and a token, and the options that get past both."""
    folder = tmp_path_factory.mktemp("secrets")
    files = make_certificates(folder)
    token = folder / "token"
    token.write_text("\ufeffa-token-for-tests\r\n", "utf-8")
    tls = "--tls-cert", files.server_cert, "--tls-key", files.server_key
    identity = {"tls_cert": files.client_cert, "tls_key": files.client_key}
    with running_server(*tls, "--tls-client-ca", files.ca, "--token-file", token) as server:
        yield server.target, {"tls_ca": files.ca, "token_file": token, **identity}


def test_calls_and_streams_carry_the_credentials(connect, guarded):
    target, security = guarded
    for replicas, name in (target, None), ([target, target], None), (target, "localhost"):
        with connect(replicas, tls_server_name=name, **security) as client:
            assert_allclose(client.infer_grid(BOARD).probabilities, BOARD_ANSWER)
            with client.infer_grid_stream() as stream:
                assert_allclose(stream.ask(BOARD).probabilities, BOARD_ANSWER)


def test_without_the_token_a_call_is_refused(connect, guarded):
    target, security = guarded
    with connect(target, **security | {"token_file": None}) as client:
        with pytest.raises(Unauthenticated):
            client.infer_grid(BOARD)
        with client.infer_grid_stream() as stream, pytest.raises(Unauthenticated):
            stream.ask(BOARD)


def test_the_servers_name_is_checked(guarded):
    target, security = guarded
    with Client(target, tls_server_name="other.test", **security) as client:
        with pytest.raises(Unavailable, match=r"(?i)verif"):
            client.infer_grid(BOARD)


def test_bad_options_are_refused_before_connecting(guarded):
    target, security = guarded
    with pytest.raises(InvalidInput, match="both"):
        Client(target, tls_cert=security["tls_cert"])
    with pytest.raises(InvalidInput, match="not a PEM"):
        Client(target, tls_ca=security["token_file"])
    with pytest.raises(InvalidInput, match="one token"):
        Client(target, token_file=security["tls_ca"])
    with pytest.raises(TypeError, match="tlsca"):
        Client(target, tlsca=security["tls_ca"])


def test_commands_take_the_credentials(rankone, guarded):
    target, security = guarded
    options = [f"{flag(name)}={path}" for name, path in security.items()]
    assert "example" in rankone("models", *options, target=target).stdout
    assert "needs --target" in rankone("models", *options, target=None, code=2).stderr


@needs_locust
def test_locust_takes_the_credentials(guarded, tmp_path):
    target, security = guarded
    options = [f"{flag(name)}={path}" for name, path in security.items()]
    result = run([*LOAD, "--target", target, *options, "--seconds=2", "--only=network"], tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Infer" in result.stderr
