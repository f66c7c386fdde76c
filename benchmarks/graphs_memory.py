"""The peak memory of one training step with the implicit gradient, as a share of that with the unrolled one.

    python benchmarks/graphs_memory.py

Each step runs in a fresh process, and its memory is the rise in that process's peak resident size.
"""

import multiprocessing
import resource
import warnings

import torch

from vicinal.nn import FixedPointGNN

N_GRAPHS, N_NODES, N_LINKS = 400, 30, 80


def step(model, n_graphs):
    starts = torch.arange(n_graphs).repeat_interleave(N_LINKS) * N_NODES
    edge_index = torch.randint(N_NODES, (2, n_graphs * N_LINKS)) + starts
    batch = torch.arange(n_graphs).repeat_interleave(N_NODES)
    solution = model.solve(torch.randn(len(batch), 16), edge_index, batch=batch)
    (solution.outputs.square().mean() + solution.penalty).backward()


def peak_rise(gradient, n_steps):
    warnings.simplefilter("ignore")  # A tolerance of 0 forces every step, and is never met.
    torch.manual_seed(0)
    model = FixedPointGNN(16, 2, gradient=gradient, max_iter=n_steps, tolerance=0)
    step(model, 1)  # Loads the kernels.
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step(model, N_GRAPHS)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


if __name__ == "__main__":
    for n_steps in 10, 50:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            implicit, unrolled = pool.starmap(peak_rise, [("implicit", n_steps), ("unrolled", n_steps)], chunksize=1)
        print(
            f"{n_steps} steps: implicit {implicit:.0f} MB, unrolled {unrolled:.0f} MB, ratio {implicit / unrolled:.2f}"
        )
