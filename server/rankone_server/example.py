"""The model served without --models: why is a web shop's pager ringing? Its numbers are made up."""

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.query import CancelFlag
from rankone_server.registry import Served
from rankone_server.sources import network_content

_NAME = "example"


def example_models() -> dict[str, Served]:
    return {_NAME: Served(network_content(_network()).load(CancelFlag(), _NAME))}


def _network() -> pb.Network:
    def table(*values: float) -> pb.Values:
        return pb.Values(values=values)

    replicas = ["replica_a_down", "replica_b_down", "replica_c_down"]
    down_by_traffic = table(0.99, 0.01, 0.98, 0.02, 0.85, 0.15)
    return pb.Network(
        nodes=[
            pb.Node(name="bad_release", table=table(0.97, 0.03)),
            pb.Node(name="traffic", states=["low", "normal", "spike"], table=table(0.3, 0.6, 0.1)),
            *(pb.Node(name=name, parents=["traffic"], table=down_by_traffic) for name in replicas),
            pb.Node(name="quorum_lost", parents=replicas, count=pb.Count(at_least=2)),
            pb.Node(
                name="slow_pages",
                parents=["traffic"],
                table=table(0.99, 0.01, 0.95, 0.05, 0.3, 0.7),
            ),
            pb.Node(
                name="checkout_errors",
                parents=["bad_release", "quorum_lost"],
                noisy_or=pb.NoisyOr(links=[0.7, 0.95], leak=0.005),
            ),
            pb.Node(
                name="pager",
                parents=["checkout_errors", "slow_pages"],
                noisy_or=pb.NoisyOr(links=[0.9, 0.2], leak=0.001),
            ),
        ]
    )
