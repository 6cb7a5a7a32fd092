"""Threads, signals, imports and memory, each seen from a process of its own."""

import sys

import pytest
import threadpoolctl
from oracles import in_new_process

import covey

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")
MEGABYTES = """
    from pathlib import Path
    def megabytes(field):
        return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0]) / 1024
"""


def test_functions_on_arrays_import_nothing_heavy():
    assert not in_new_process("""
        import sys
        covey.metrics.silhouette(np.eye(4), [0, 0, 1, 1]), covey.metrics.rand_score(["a"], [1])
        covey.suggest_eps(np.eye(5))
        print(*{"dask", "matplotlib", "pandas", "scipy", "sklearn", "tqdm"} & set(sys.modules))
    """)


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "RAYON_NUM_THREADS"])
def test_the_environment_caps_threads_and_instructions(variable):
    shown = in_new_process("covey.show_config()", **{variable: "1"}, COVEY_SIMD="baseline")
    assert "threads: 1" in shown
    assert "baseline" in shown or "neon" in shown


def test_an_unknown_instruction_set_is_named():
    with pytest.raises(AssertionError, match='COVEY_SIMD is "avx3"'):
        in_new_process("", COVEY_SIMD="avx3")


def test_threadpoolctl_caps_and_restores(capsys):
    covey.show_config()
    before = capsys.readouterr().out
    with threadpoolctl.threadpool_limits(1):
        covey.show_config()
    assert "threads: 1" in capsys.readouterr().out
    covey.show_config()
    assert capsys.readouterr().out == before


@linux
def test_tiny_inputs_start_no_threads_and_a_forked_child_works():
    shown = in_new_process("""
        import os
        from pathlib import Path
        def fit(rows):
            covey.KMeans(4, n_jobs=2).fit(np.random.default_rng(0).random((rows, 4)))
            return any("covey" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))
        print(fit(200), fit(100_000), flush=True)
        if not os.fork():
            os._exit(fit(100_000))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert shown.split() == ["False", "True", "1"]


@linux
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_jobs_that_would_take_hours(n_jobs):
    shown = in_new_process(f"""
        import signal
        X = np.random.default_rng(0).standard_normal((2_000_000, 20), "float32")
        jobs = [
            covey.KMeans(500, n_init=10**6), covey.KMedoids(9), covey.DBSCAN(2.5),
            covey.FuzzyCMeans(9, tol=0, max_iter=10**9), covey.SOM(algorithm="online", n_epochs=10**9),
        ]
        jobs = [job.set_params(n_jobs={n_jobs}).fit for job in jobs]
        jobs.append(lambda X: covey.metrics.silhouette(X, X[:, 0] > 0, metric="minkowski", p=0.7, n_jobs={n_jobs}))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for job in jobs:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.4)
                job(X)
            except KeyboardInterrupt:
                print("stopped")
    """)
    assert shown.split() == ["stopped"] * 6


@linux
@pytest.mark.parametrize(
    ("shape", "call", "limit"),
    [
        ((400_000, 64), "covey.KMeans(128, max_iter=2).fit(X)", 97),
        ((30_000, 2), "covey.KMedoids(50).fit(X)", 20),
        ((500_000, 2), "covey.DBSCAN(0.2).fit(X)", 50),
        ((200_000, 4), "covey.FuzzyCMeans(100, max_iter=2).fit(X)", 76 + 20),
        ((200_000, 4), "covey.SOM((30, 30), n_epochs=2).fit(X).topographic_error(X)", 30),
        ((30_000, 4), "covey.metrics.silhouette(X, np.arange(len(X)) % 3000)", 20),
    ],
)
def test_memory_is_linear(shape, call, limit):
    shown = in_new_process(f"""{MEGABYTES}
    X = np.random.default_rng(0).random({shape}, "float32")
    covey.KMeans(1).fit([[0]])
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    {call}
    print(megabytes("VmHWM") - before)
    """, OMP_NUM_THREADS="2")  # fmt: skip
    assert float(shown) < limit


@linux
def test_memory_stays_flat_over_many_fits():
    shown = in_new_process(f"""{MEGABYTES}
    X = np.random.default_rng(0).random((100, 3))
    models = [covey.KMeans(3), covey.KMedoids(3), covey.DBSCAN(0.3), covey.FuzzyCMeans(3), covey.SOM((3, 3))]
    for fits in (200, 2000):
        before = megabytes("VmRSS")
        for model in models * fits:
            model.fit(X).predict(X)
    print(megabytes("VmRSS") - before)
    """)
    assert float(shown) < 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads and limits the process's memory")
@pytest.mark.parametrize(
    "call",
    [
        "covey.KMeans(9, max_iter=2).fit(X)",
        "covey.KMedoids(3, method='clara', n_init=1).fit(X)",
        "covey.DBSCAN(0.002).fit(X)",
        "covey.HDBSCAN().fit(X)",
        "covey.linkage(X)",
        "covey.FuzzyCMeans(3, max_iter=1, m=2).fit(X)",
        "covey.SOM(n_epochs=1).fit(X)",
        "covey.k_distances(X)",
        "covey.metrics.silhouette(X, labels % 7, metric='l1')",
        "covey.metrics.adjusted_rand_score(labels, labels[::-1] * 10**6)",
    ],
)
def test_too_little_memory_is_an_error_and_never_an_abort(call):
    code = f"""
        import resource, warnings
        warnings.simplefilter("ignore")
        covey.KMeans
        X, labels = np.random.default_rng(0).random((400_000, 2)), np.arange(400_000)
        outcomes = set()
        for megabytes in (0, 1, 3, 6, 12, 24, 48, 2000):
            used = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) << 10
            resource.setrlimit(resource.RLIMIT_DATA, (used + (megabytes << 20), -1))
            try:
                {call}
                outcomes.add("done")
            except MemoryError:
                pass
            resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))
        print(outcomes)
    """
    assert in_new_process(code) == "{'done'}"


def test_work_runs_on_the_callers_thread_if_no_other_can_start():
    code = "print(covey.k_distances(np.arange(200_000.0)[:, None], 2, n_jobs=2).sum())"
    assert in_new_process(code, RUST_MIN_STACK=str(10**15)) == "200000.0"
