"""Copying values from groups to members and summing them back: nodes and their links, or graphs and their nodes."""

from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional


class Grouping:
    """`index[i]` is the group of member `i`."""

    def __init__(self, index: Tensor, n_groups: int) -> None:
        self.index = index
        self.sizes = torch.bincount(index, minlength=n_groups)

    def spread(self, values: Tensor) -> Tensor:
        """From (n_groups, width) to (n_members, width)."""
        return cast(Tensor, _Move.apply(values, self, False))  # type: ignore[no-untyped-call]

    def total(self, values: Tensor) -> Tensor:
        """From (n_members, width) to (n_groups, width). An empty group gives 0."""
        return cast(Tensor, _Move.apply(values, self, True))  # type: ignore[no-untyped-call]

    def largest(self, values: Tensor) -> Tensor:
        """Like `total`, with the maximum."""
        blank = values.new_zeros(len(self.sizes), values.shape[1])
        return blank.scatter_reduce(0, self.index[:, None].expand_as(values), values, "amax", include_self=False)

    def first(self, values: Tensor) -> Tensor:
        """Like `total`, with the first member."""
        positions = torch.arange(len(self.index), device=values.device)
        firsts = torch.full_like(self.sizes, len(positions)).scatter_reduce(0, self.index, positions, "amin")
        return functional.pad(values, (0, 0, 0, 1))[firsts]

    def divisor(self) -> Tensor:
        """(n_groups, 1) sizes, with 1 for an empty group."""
        return self.sizes.clamp(min=1)[:, None]

    @cached_property
    def bags(self) -> tuple[Tensor, Tensor]:
        """The members in order of group, and where each group starts."""
        return self.index.argsort(stable=True), self.sizes.cumsum(0) - self.sizes


class _Move(torch.autograd.Function):
    """Spreading and summing, each the gradient of the other.

    `embedding_bag` sums in a fixed order, and took a third of the time of `index_add_` on 4,100 rows of 64.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, grouping: Grouping, summing: bool) -> Tensor:
        ctx.grouping, ctx.summing = grouping, summing
        if not summing:
            return values.index_select(0, grouping.index)
        members, starts = grouping.bags
        return functional.embedding_bag(members, values.detach().contiguous(), starts, mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Move.apply(gradient, ctx.grouping, not ctx.summing), None, None  # type: ignore[no-untyped-call]
