"""Calls into the native core: their threads, progress bars, errors and warnings."""

import inspect
import traceback
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from threadpoolctl import LibController, register

from covey import _covey_core as core
from covey._parameters import integer
from covey._text import quoted

Result = TypeVar("Result")

_ALL_THREADS = core.Runner()


class _Controller(LibController):  # type: ignore[misc,unused-ignore]
    """Lets ``threadpoolctl.threadpool_limits`` cap the default thread count."""

    user_api = internal_api = "covey"
    filename_prefixes = ("_covey_core",)
    check_symbols = ("covey_get_num_threads",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.covey_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.covey_set_num_threads(num_threads)

    def get_version(self) -> str:
        return core.__version__

    def set_additional_attributes(self) -> None:
        self.architecture = core.instruction_set()


register(_Controller)


def run(
    function: Callable[..., Result],
    *arguments: Any,
    n_jobs: int | None = None,
    verbose: Any = False,
    names: list[Any] | None = None,
) -> Result:
    """Call a native function on ``n_jobs`` threads, with a progress bar if ``verbose``.

    ``names`` are those of the table's columns, for messages.
    """
    if n_jobs is not None:
        n_jobs = integer("n_jobs", n_jobs, -(2**31))
    try:
        if verbose:
            return _with_progress(function, arguments, n_jobs)
        return function(*arguments, _ALL_THREADS if n_jobs is None else core.Runner(n_jobs))
    except core.FlawError as flaw:
        flaw.args = (described(flaw, names),)
        raise


def described(error: Exception, names: list[Any] | None) -> str:
    """The message of an error from the core, with its column by name."""
    if not isinstance(error, core.FlawError) or error.column is None or names is None or error.column >= len(names):
        return str(error)
    return f"{error.finding} in row {error.row}, column {quoted(names[error.column])}; {error.advice}"


def _with_progress(function: Callable[..., Result], arguments: tuple[Any, ...], n_jobs: int | None) -> Result:
    from tqdm.auto import tqdm

    with tqdm() as bar:

        def show(stage: str, done: int, total: int) -> None:
            if (stage, total) != (bar.desc, bar.total) or done < bar.n:
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        result = function(*arguments, core.Runner(n_jobs, show))
        bar.total = bar.n  # a fit that converges early is still complete
        return result


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points at the line which called covey."""
    level = 1
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("covey."):
            break
        level += 1
    warnings.warn(message, category, stacklevel=level)


def show_config() -> None:
    """Print covey's version, the instruction set in use and the default thread count."""
    print(f"covey {core.__version__}")
    print(f"instruction set: {core.instruction_set()}")
    print(f"threads: {core.default_threads()}")
