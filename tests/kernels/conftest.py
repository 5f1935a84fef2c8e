import pytest

from rankone_kernels.execution.chooser import CircuitKeeper


@pytest.fixture
def no_kept_circuit(monkeypatch):
    monkeypatch.setattr(CircuitKeeper, "build", lambda *_: None)


@pytest.fixture(params=["planned", "as chosen"])
def either_way(request):
    if request.param == "planned":
        request.getfixturevalue("no_kept_circuit")
