"""Candidates, ranked by silhouette."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from covey import _text
from covey._reports.verdicts import NO_STRUCTURE, verdict

# Mean widths closer than this differ by less than another seed or a few more rows would change them.
_TIE = 0.02


class Line(NamedTuple):
    """One candidate's figures; NaN where there is none."""

    clusters: float = math.nan
    silhouette: float = math.nan
    weakest: float = math.nan
    smallest: float = math.nan
    coverage: float = math.nan
    inertia: float = math.nan
    seconds: float = math.nan
    ari: float = math.nan
    note: str = ""


_FORMATS = dict(zip(Line._fields, (",.0f", ".3f", ".3f", ",.0f", ".1%", ".5g", ".3f", ".3f"), strict=False))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What :func:`select_k` or :func:`compare` found.

    Attributes
    ----------
    models : dict
        The fitted model of each k or name, where the fit succeeded.
    lines : dict
        Each candidate's line of the table; see :meth:`to_frame`.
    varied : str
        "k" or "model".
    """

    models: dict[Any, Any]
    lines: dict[Any, Line]
    varied: str

    @property
    def scores(self) -> dict[Any, float]:
        """Each candidate's mean silhouette, with noise at width 0; NaN if it could not be scored."""
        return {key: line.silhouette for key, line in self.lines.items()}

    @property
    def best(self) -> Any:
        """The k or name with the highest score, the first of equals; None if none could be scored."""
        return next(iter(self._ranking()), None)

    def _ranking(self) -> list[Any]:
        scored = {key: score for key, score in self.scores.items() if not math.isnan(score)}
        return sorted(scored, key=scored.__getitem__, reverse=True)

    def to_frame(self) -> Any:
        """A pandas table with a line for each candidate.

        It holds the clusters found, the mean silhouette, the weakest cluster's width, the smallest cluster's size, the
        share of rows that are not noise, the inertia, the fit's seconds, the ARI against ``labels_true``, and a note
        with any warning or the reason why there is no score.
        """
        import pandas as pd

        table = pd.DataFrame(self.lines.values(), pd.Index(list(self.lines), name=self.varied, tupleize_cols=False))
        table = table.astype({"clusters": "Int64", "smallest": "Int64"})
        return table.drop(columns="ari") if table["ari"].isna().all() else table

    def plot(self, ax: Any = None) -> Any:
        """Draw the scores against k or by name; see :func:`covey.plot.comparison`."""
        from covey._reports import charts

        return charts.comparison(self, ax)

    def __repr__(self) -> str:
        columns = {
            name: [
                "" if math.isnan(value := getattr(line, name)) else format(value, spec) for line in self.lines.values()
            ]
            for name, spec in _FORMATS.items()
        }
        columns = {self.varied: [_text.shown(key) for key in self.lines]} | columns
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        notes = [f"{self._name(key)}: {_text.shown(line.note, 200)}" for key, line in self.lines.items() if line.note]
        return "\n".join(
            [*self._findings(), *_text.table(list(columns), list(zip(*columns.values(), strict=True))), *notes]
        )

    def _name(self, key: Any) -> str:
        return f"k={key}" if self.varied == "k" else _text.shown(key)

    def _findings(self) -> list[str]:
        ranking, scores = self._ranking(), self.scores
        if not ranking:
            return ["No candidate could be scored."]
        top = scores[ranking[0]]
        findings = [f"Best: {self._name(ranking[0])}, with silhouette {top:.3f} ({verdict(top)})."]
        if top <= NO_STRUCTURE:
            findings.append("No candidate shows real structure, so the best may mean little.")
        if len(ranking) > 1 and top - scores[ranking[1]] < _TIE:
            findings.append(f"{self._name(ranking[1])} is nearly tied, at {scores[ranking[1]]:.3f}.")
        return findings
