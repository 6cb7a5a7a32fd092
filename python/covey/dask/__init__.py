"""Exact fits and scores on Dask collections. Dask maps covey's own steps over blocks and merges their sums."""

try:
    import dask.array
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError('covey.dask needs Dask; install it with: pip install "dask[array,dataframe]"') from error

from covey.dask._fit import fit, fit_predict, predict
from covey.dask._silhouette import SampledScore, silhouette_score
from covey.dask._tables import adjusted_rand_score, confusion_matrix

__all__ = [
    "SampledScore",
    "adjusted_rand_score",
    "confusion_matrix",
    "fit",
    "fit_predict",
    "predict",
    "silhouette_score",
]
