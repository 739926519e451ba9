"""Conditions on a total that are typed in amounts, where the total is kept in units."""

import math
import re

from tallynet.base.errors import ModelError
from tallynet.risk.units import Unit

_CONDITION = re.compile(r"\s*([<>=!~]*)(.*)", re.DOTALL)


def in_units(condition: str, scale: Unit) -> str:
    """Rewrite a condition such as `>12.5` in units."""
    relation, operand = _CONDITION.findall(condition)[0]
    if relation == "~":
        return condition
    compares = ".." in operand or relation.startswith(("<", ">"))

    def convert(word: str) -> str:
        units = scale.count(word, f"Each amount in the condition {condition!r}")
        if units.denominator == 1:
            return str(units)
        below = math.floor(units)
        if compares:  # Any number between two totals compares as any other does.
            return str(below + 0.5)
        raise ModelError(
            f"The total cannot be {word.strip()}, which is not a multiple of the unit. "
            f"The nearest are {scale.amount(below)} and {scale.amount(below + 1)}."
        )

    separator = ".." if compares else ","
    return f"{relation}{separator.join(map(convert, operand.split(separator)))}"
