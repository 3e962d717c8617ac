"""Can one model serve its worst-off clients better, while each client's rows stay on its own worker?"""

import numpy as np
from distributed import Client, LocalCluster

import pyfw_wdro as fw


def own_rows(client):
    """Features and then a target. The last client's target follows another law."""
    generator = np.random.default_rng(client)
    features = generator.standard_normal((200, 3))
    law = [1.0, -1.0, 0.5] if client < 4 else [1.0, 1.0, 0.0]
    return np.column_stack([features, features @ law + generator.normal(0, 0.3, 200)])


if __name__ == "__main__":
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as dask,
    ):
        shards = fw.Shards(dask.map(own_rows, range(5)))
        for name, level in (("ERM", 0.0), ("worst 40%", 0.6)):
            clients = fw.Superquantile(level, groups=shards.owners)  # these groups make the fit federated
            problem = fw.Problem(fw.losses.Squared(), fw.sets.Space(4), shards, clients)
            result = fw.solve(problem, tolerance=1e-3)
            by_client = problem.mean_losses(result.decision)
            print(f"{name:<10} mean {result.empirical:.2f}, by client {by_client.round(2)}")
