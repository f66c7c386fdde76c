"""Fitting a schedule to the amount of data."""

import math
from dataclasses import replace

from vicinal.nn.training import Schedule

_FEWEST_BATCHES = 8
_MOST_IDLE_BATCHES = 500
_LEAST_PATIENCE = 4


def suited(schedule: Schedule, n_items: int) -> Schedule:
    """Smaller batches for little data, so that an epoch takes several steps; less patience where epochs are long."""
    batch_size = min(schedule.batch_size, math.ceil(n_items / _FEWEST_BATCHES))
    patience = max(_LEAST_PATIENCE, _MOST_IDLE_BATCHES * batch_size // n_items)
    return replace(schedule, batch_size=batch_size, patience=min(schedule.patience, patience))
