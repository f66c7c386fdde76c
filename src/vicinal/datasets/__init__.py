"""Generated and public data sets. A public one is downloaded once, or read from the folder named by VICINAL_DATA."""

from vicinal.datasets.linqs import load_citeseer, load_cora, load_terrorist_relations, load_webkb
from vicinal.datasets.red_blue import make_red_blue

__all__ = ["load_citeseer", "load_cora", "load_terrorist_relations", "load_webkb", "make_red_blue"]
