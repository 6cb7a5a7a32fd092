"""Threads and progress bars for calls into the native core."""

from collections.abc import Callable
from typing import Any, TypeVar

from threadpoolctl import LibController, register

from covey import _covey_core as core
from covey._parameters import integer

Result = TypeVar("Result")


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


def run(function: Callable[..., Result], *arguments: Any, n_jobs: int | None = None, verbose: Any = False) -> Result:
    """Call a native function on ``n_jobs`` threads, with a progress bar if ``verbose``."""
    if n_jobs is not None:
        n_jobs = integer("n_jobs", n_jobs, -(2**31))
    if not verbose:
        return function(*arguments, (n_jobs, None))

    from tqdm.auto import tqdm

    with tqdm() as bar:

        def show(stage: str, done: int, total: int) -> None:
            if (stage, total) != (bar.desc, bar.total) or done < bar.n:
                bar.set_description_str(stage, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        result = function(*arguments, (n_jobs, show))
        bar.total = bar.n  # a fit that converges early is still complete
        return result


def show_config() -> None:
    """Print covey's version, the instruction set in use and the default thread count."""
    print(f"covey {core.__version__}")
    print(f"instruction set: {core.instruction_set()}")
    print(f"threads: {core.default_threads()}")
