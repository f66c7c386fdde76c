"""Recurrent networks, and the ways to find their gradients."""

from vicinal.nn.recurrent.equilibria import Equilibrium, equilibria
from vicinal.nn.recurrent.networks import LSTM, Elman, FullyRecurrent, Jordan, MemoryCells, RecurrentNetwork
from vicinal.nn.recurrent.online import rtrl, truncated

__all__ = [
    "LSTM",
    "Elman",
    "Equilibrium",
    "FullyRecurrent",
    "Jordan",
    "MemoryCells",
    "RecurrentNetwork",
    "equilibria",
    "rtrl",
    "truncated",
]
