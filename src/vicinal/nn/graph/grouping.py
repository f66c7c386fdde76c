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
        return _move(values, self, summing=False)

    def total(self, values: Tensor) -> Tensor:
        """From (n_members, width) to (n_groups, width). An empty group gives 0."""
        return _move(values, self, summing=True)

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


def _move(values: Tensor, grouping: Grouping, summing: bool) -> Tensor:
    if values.requires_grad and torch.is_grad_enabled():
        return cast(Tensor, _RecordedMove.apply(values, grouping, summing))  # type: ignore[no-untyped-call]
    if not summing:
        return values.index_select(0, grouping.index)
    # `embedding_bag` sums in a fixed order, and took a third of the time of `index_add_` on 4,100 rows of 64.
    members, starts = grouping.bags
    return functional.embedding_bag(members, values.detach().contiguous(), starts, mode="sum")


class _RecordedMove(torch.autograd.Function):
    """Spreading and summing are each the gradient of the other."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, grouping: Grouping, summing: bool) -> Tensor:
        ctx.grouping, ctx.summing = grouping, summing
        return _move(values.detach(), grouping, summing)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _move(gradient, ctx.grouping, not ctx.summing), None, None
