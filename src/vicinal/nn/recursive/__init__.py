"""Recursive networks: a state for every node of a tree or DPAG, from its label and its children's states."""

from vicinal.nn.recursive.cells import GatedCell, LinearCell, PermutationCell, PositionalCell, RecursiveCell, SumCell
from vicinal.nn.recursive.network import RecursiveNetwork

__all__ = [
    "GatedCell",
    "LinearCell",
    "PermutationCell",
    "PositionalCell",
    "RecursiveCell",
    "RecursiveNetwork",
    "SumCell",
]
