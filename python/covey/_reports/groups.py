"""The models of many groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from covey._text import counted, quoted
from covey._types import Integers

_MAX_NAMED = 5


@dataclass(frozen=True, eq=False, repr=False)
class GroupModels:
    """What :func:`fit_groups` found.

    Attributes
    ----------
    models : mapping
        Each fitted group's model. A model is made, and gives its warnings, when it is first asked for.
    errors : dict
        Why each skipped group has no model.
    labels : ndarray of shape (n_samples,)
        Each row's label within its group, in row order; -2 in a skipped group.
    """

    models: Mapping[Any, Any]
    errors: dict[Any, str]
    labels: Integers

    def __repr__(self) -> str:
        title = f"{counted(len(self.models), 'group')} fitted, {len(self.errors):,} skipped; {len(self.labels):,} rows"
        return "\n".join([title, *reasons(self.errors)])


def reasons(errors: dict[Any, str]) -> list[str]:
    lines = [f"  group {quoted(key)}: {reason}" for key, reason in list(errors.items())[:_MAX_NAMED]]
    return lines + [f"  ... and {len(errors) - len(lines):,} more"] * (len(errors) > len(lines))
