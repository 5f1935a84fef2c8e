"""What is particular to inference in the caller's process."""

import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from pytest import approx

from rankone import InvalidInput, ModelNotFound, Network, OverBudget
from rankone_kernels import Engine, catalogue
from tests.client.samples import lawn
from tests.server.messages import tangle
from tests.server.running import heed_ctrl_c, until


def test_a_folder_gives_models_their_names_and_is_followed(tmp_path):
    lawn().save(tmp_path / "lawn.json")
    (tmp_path / "broken.bif").write_text("variable")
    engine = Engine(models=tmp_path)
    assert engine.infer("lawn")["rain"][1] == approx(0.2)
    lawn(rain=0.75).save(tmp_path / "lawn.json")
    assert engine.infer("lawn")["rain"][1] == approx(0.75)
    assert [(info.name, bool(info.load_error)) for info in engine.list_models()] == [
        ("broken", True),
        ("lawn", False),
    ]
    with pytest.raises(ModelNotFound, match="given as a Path"):
        engine.infer("lawn.json")


def test_a_pickled_engine_keeps_its_options_and_a_process_shares_one():
    pickled = pickle.dumps(Engine(max_work=1e6, max_memory="100MB"))
    assert pickle.loads(pickled) is pickle.loads(pickled)
    request = tangle(24)
    with pytest.raises(OverBudget, match=r"the work budget is 1e\+06"):
        pickle.loads(pickled).infer(Network.from_message(request.network), dict(request.evidence))


@pytest.mark.parametrize(
    "options",
    [{"cores": 0}, {"max_memory": "much"}, {"models": 3}, {"timeout": -1}, {"max_work": "a"}],
)
def test_a_wrong_option_is_invalid_input(options):
    with pytest.raises(InvalidInput):
        Engine(**options)


def test_threads_share_an_engine_and_build_a_model_once(monkeypatch):
    built, load_model = [], catalogue.load_model
    monkeypatch.setattr(
        catalogue, "load_model", lambda *given: built.append(1) or load_model(*given)
    )
    engine = Engine()
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda n: engine.infer(lawn(n % 3 / 4))["rain"][1], range(60)))
    assert (answers, len(built)) == (approx([n % 3 / 4 for n in range(60)]), 3)


INTERRUPTED = """
import threading
from rankone import Network
from rankone_kernels import Engine
from tests.server.messages import tangle

request, engine = tangle(35), Engine(max_work=1e13, max_memory="2GB")
network = Network.from_message(request.network)
engine.get_model(network)
try:
    print("asking", flush=True)
    engine.infer(network, dict(request.evidence))
except KeyboardInterrupt:
    for thread in set(threading.enumerate()) - {threading.main_thread()}:
        thread.join()
    print(engine.infer("example")["bad_release"].round(2))
"""


def test_ctrl_c_stops_the_kernel_and_leaves_the_engine_usable(request):
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED],
        stdout=subprocess.PIPE,
        text=True,
        cwd=request.config.rootpath,
        preexec_fn=heed_ctrl_c,
    ) as child:
        try:
            assert child.stdout.readline() == "asking\n"
            process = psutil.Process(child.pid)
            spent = process.cpu_times().user
            until(lambda: process.cpu_times().user > spent + 1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=100)[0] == "[0.97 0.03]\n"
        finally:
            child.kill()
