"""What each detector costs to call."""

import math
import numbers
from collections.abc import Mapping, Sequence

import numpy as np

from rocfuse.common.arrays import Array
from rocfuse.common.errors import RocfuseError, option
from rocfuse.common.wording import listed, quoted
from rocfuse.reading.frames import MemoryTable


def prices_in_order(
    prices: Mapping[str, float], names: list[str], columns: Sequence[str], *, free: bool = False
) -> Array:
    """With `free`, a detector without a price costs nothing. Other `columns` may have one."""
    if not hasattr(prices, "items"):
        raise RocfuseError(f"{option('prices')} maps each detector's name to its price.")
    given = dict(prices.items())
    found = MemoryTable({name: [] for name in (*names, *columns)}).find(
        list(map(str, given)), "detector"
    )
    by_name = dict(zip(found, given.values(), strict=True))
    if not free and (absent := [name for name in names if name not in by_name]):
        raise RocfuseError(
            f"There is no price for {listed(map(quoted, absent))}. Give one for each detector."
        )
    return np.array([check_price(f"The price of {quoted(n)}", by_name.get(n, 0)) for n in names])


def check_price(what: str, price: object) -> float:
    if (
        isinstance(price, bool)
        or not isinstance(price, numbers.Real)
        or not 0 <= float(price) < math.inf
    ):
        raise RocfuseError(
            f"{what} is {quoted(price)}. A price must be a finite number, 0 or more."
        )
    return float(price)
