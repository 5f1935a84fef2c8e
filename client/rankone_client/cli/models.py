"""`rankone models`, and how a command finds the model that it is given."""

import os

import click

from rankone_client.answers import ModelInfo
from rankone_client.cli import options, terminal
from rankone_client.client import Client
from rankone_client.errors import ModelNotFound
from rankone_client.models import Model, ModelFile
from rankone_client.texts import listing, printable


def find_model(client: Client, given: str) -> tuple[Model, ModelInfo]:
    """A file if there is one of that name, and otherwise a served model."""
    model = ModelFile.read(given) if os.path.isfile(given) else given
    try:
        return model, client.get_model(model)
    except ModelNotFound:
        served = client.list_models()
        for info in served:
            if info.name == given and info.load_error:
                raise ModelNotFound(f"{given!r} did not load: {info.load_error}") from None
        names = listing(info.name for info in served) or "none"
        raise ModelNotFound(
            f"{given!r} is neither a file nor a served model. The server has {names}."
        ) from None


@click.command()
@click.argument("name", metavar="[MODEL]", required=False)
@options.service_options
def models(service: options.Service, name: str | None) -> None:
    """List the served models, or one model's variables and cost.

    MODEL is a file or a served name.
    """
    screen = terminal.console()
    with service.client() as client:
        if name is None:
            for info in client.list_models():
                fault = f"; its file does not load: {info.load_error}" if info.load_error else ""
                variables = terminal.counted(len(info.variables), "variable")
                screen.print(printable(f"{info.name}: {variables}{fault}"))
            return
        model, info = find_model(client, name)
        for variable, states in info.variables.items():
            screen.print(printable(f"{variable}: {', '.join(states)}"))
        cost = client.get_cost(model)
    screen.print(
        f"\nWith nothing observed: largest table {cost.max_table_size:.3g},"
        f" {cost.work:.3g} multiply-adds, {cost.memory_bytes / 1e6:.3g} MB,"
        f" {'within' if cost.within_budget else 'over'} the server's budget."
    )
