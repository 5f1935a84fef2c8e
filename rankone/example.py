"""The model served without --models: why is a web shop's pager ringing? Its numbers are made up."""

from rankone.network import Network

NAME = "example"


def example() -> Network:
    network = Network().table("bad_release", [0.97, 0.03])
    network.table("traffic", [0.3, 0.6, 0.1], states=["low", "normal", "spike"])
    replicas = ["replica_a_down", "replica_b_down", "replica_c_down"]
    for replica in replicas:
        network.table(replica, [[0.99, 0.01], [0.98, 0.02], [0.85, 0.15]], ["traffic"])
    network.count("quorum_lost", replicas, at_least=2)
    network.table("slow_pages", [[0.99, 0.01], [0.95, 0.05], [0.3, 0.7]], ["traffic"])
    network.noisy_or("checkout_errors", {"bad_release": 0.7, "quorum_lost": 0.95}, leak=0.005)
    return network.noisy_or("pager", {"checkout_errors": 0.9, "slow_pages": 0.2}, leak=0.001)
