"""A k-out-of-n system: a store that can be read while at least 80 of its 100 drives work.

The drives stand in ten racks, and a rack that loses power takes its drives with it. The numbers are
made up.
"""

from rankone_client import Client, Evidence, Network, Query, RankoneError, embedded_server

RACKS = 10
DRIVES_A_RACK = 10
NEEDED = 80


def build() -> Network:
    network = Network()
    drives = []
    for rack in range(1, RACKS + 1):
        network.prior(f"rack_{rack}", 0.999)
        for slot in range(1, DRIVES_A_RACK + 1):
            drives.append(f"drive_{rack}_{slot}")
            network.noisy_and(drives[-1], {f"rack_{rack}": 1.0}, leak=0.01)
    network.count("readable", drives, at_least=NEEDED)
    # A monitor polls the drives, and misses one in a hundred of those that work.
    network.count("replies", drives, sensitivity=0.99)
    return network


def main() -> None:
    situations: dict[str, Evidence] = {
        "nothing known": {},
        "rack 1 is down": {"rack_1": False},
        "racks 1 and 2 are down": {"rack_1": False, "rack_2": False},
        "79 drives reply": {"replies": 79},
    }
    queries = [Query(evidence, targets=["readable"]) for evidence in situations.values()]
    with embedded_server() as server, Client(server.target) as client:
        outcomes = client.infer_batch(build(), queries)
    for situation, outcome in zip(situations, outcomes, strict=True):
        if isinstance(outcome, RankoneError):
            raise outcome
        print(f"{situation}: P(unreadable) = {outcome.marginal('readable')['false']:.3g}")


if __name__ == "__main__":
    main()
