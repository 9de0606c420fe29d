"""Space-filling curves: z-order and Hilbert's, each also with x and y swapped."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

ORDERS = ("z", "z-trans", "hilbert", "hilbert-trans")
MAX_DEPTH = 16  # three of these, and a scene number above them, fit an int64

Encode = Callable[[Tensor, int, str], Tensor]


def encode(grid: Tensor, depth: int, order: str) -> Tensor:
    """(N,) int64 positions along the curve of (N, 3) coordinates below ``2 ** depth``.

    A cell's code is that of any voxel in it, shifted right by 3 bits a level.
    """
    swapped, hilbert = parse_order(order)
    x, y, z = _spread_table(grid.device).take(grid.long()).unbind(1)
    if swapped:
        x, y = y, x
    code = x << 2 | y << 1 | z
    return _hilbert_from_z(code, depth) if hilbert else code


def parse_order(order: str) -> tuple[bool, bool]:
    """Whether x and y are swapped, and whether the curve is Hilbert's."""
    if order not in ORDERS:
        raise ValueError(f"Unknown order {order!r}; expected one of {ORDERS}")
    return order.endswith("-trans"), order.startswith("hilbert")


@cache
def _spread_table(device: torch.device) -> Tensor:
    """Each coordinate with two zeros between neighbouring bits."""
    table = torch.zeros(1, dtype=torch.long)
    for bit in range(MAX_DEPTH):
        table = torch.cat([table, table | 1 << 3 * bit])
    return table.to(device)


def _hilbert_from_z(z_code: Tensor, depth: int) -> Tensor:
    table = hilbert_table(z_code.device)
    state = torch.zeros_like(z_code)
    code = torch.zeros_like(z_code)
    for level in reversed(range(depth)):
        entry = table[state | (z_code >> 3 * level) & 7]
        code = code << 3 | entry & 7
        state = entry & ~7
    return code


@cache
def hilbert_table(device: torch.device) -> Tensor:
    """Skilling's transform as an automaton: ``table[8 * state + octant] = 8 * next + digit``.

    Each level's bits exchange and invert the axes of all lower levels. A state is the sum of those
    changes (for each axis, the one it reads and whether inverted) and the parity that
    Gray-decoding has reached.
    """
    states = [(((0, 0), (1, 0), (2, 0)), 0)]
    table = []
    for reading, parity_before in states:  # grows as new states are met
        for octant in range(8):
            axes, parity, digit = list(reading), parity_before, 0
            for axis, (source, inverted) in enumerate(reading):
                bit = (octant >> (2 - source) & 1) ^ inverted
                if bit:
                    axes[0] = (axes[0][0], axes[0][1] ^ 1)
                else:
                    axes[0], axes[axis] = axes[axis], axes[0]
                parity ^= bit
                digit = digit << 1 | parity
            state = ((axes[0], axes[1], axes[2]), parity)
            if state not in states:
                states.append(state)
            table.append(8 * states.index(state) + digit)
    return torch.tensor(table, device=device)
