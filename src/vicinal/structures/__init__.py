"""Trees and positional graphs as flat arrays, their transformations, and the theory of collisions. No PyTorch."""

from vicinal.structures.linearising import to_term, visit
from vicinal.structures.rooting import direct_away, with_supersource
from vicinal.structures.structure import Structure
from vicinal.structures.unfolding import fold, to_tree, unfold

__all__ = ["Structure", "direct_away", "fold", "to_term", "to_tree", "unfold", "visit", "with_supersource"]
