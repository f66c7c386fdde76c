"""Neural networks for graphs, sequences and trees: PyTorch modules, and estimators that train them."""

from vicinal.errors import require_extra

require_extra("torch", "torch")

__all__: list[str] = []
