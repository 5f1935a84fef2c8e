"""Pooled testing: find the infected among 121 samples with 33 imperfect tests.

The samples lie on an 11 × 11 plate. Each row, column and wrapped diagonal is a pool, so every
sample is in three pools and no two samples share more than one. The numbers are made up.
"""

import asyncio
from collections import defaultdict

from rankone_client import AsyncClient, Network, embedded_server

SIDE = 11
PREVALENCE = 0.02
DETECTION = 0.95  # the chance that one infected sample turns its pool positive
FALSE_ALARM = 0.01
INFECTED = {"B3", "E9", "J5"}
MISSED = {"column_9"}  # a pool whose test wrongly comes back negative


def design() -> dict[str, list[str]]:
    pools = defaultdict(list)
    for row in range(SIDE):
        letter = chr(ord("A") + row)
        for column in range(1, SIDE + 1):
            for pool in f"row_{letter}", f"column_{column}", f"diagonal_{(row + column) % SIDE}":
                pools[pool].append(f"{letter}{column}")
    return pools


def build(pools: dict[str, list[str]], samples: list[str]) -> Network:
    network = Network()
    for sample in samples:
        network.prior(sample, PREVALENCE)
    for pool, members in pools.items():
        network.noisy_or(pool, dict.fromkeys(members, DETECTION), leak=FALSE_ALARM)
    return network


async def decode(target: str) -> None:
    pools = design()
    samples = sorted({sample for members in pools.values() for sample in members})
    results = {
        pool: pool not in MISSED and not INFECTED.isdisjoint(members)
        for pool, members in pools.items()
    }
    async with AsyncClient(target) as client:
        posterior = await client.infer(build(pools, samples), results, targets=samples)
    print(f"{sum(results.values())} of {len(pools)} pools are positive")
    # Rounded, so that samples which tie stay in the order of their names.
    for sample in sorted(samples, key=lambda sample: -posterior[sample][1].round(9))[:5]:
        print(f"{sample}: {posterior[sample][1]:.1%}{' (infected)' * (sample in INFECTED)}")


if __name__ == "__main__":
    with embedded_server() as server:
        asyncio.run(decode(server.target))
