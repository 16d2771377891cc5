"""Builds the simulator that a `Benchmark` describes, either in this process or through an env server."""

from ..core.benchmark import Benchmark
from ..core.errors import RunError, UsageError, explain
from ..core.manifest import local_benchmarks, served_benchmarks
from .benchmarks import adapter_for
from .local import LocalSimulator
from .simulator import LerobotSimulator


def open_simulator(
    benchmark: Benchmark, privileged: bool = False, batch_size: int = 1, process: int = 0
) -> LerobotSimulator:
    """Build a benchmark's simulator for its first task, or raise a UsageError that says what is missing.

    `process` is the index of this process among the run's sim processes, and selects the GPU that renders.
    """
    try:
        if benchmark.server:
            from .served import ServedSimulator

            return ServedSimulator(benchmark, privileged, batch_size)
        adapter_for(benchmark.sim).choose_gpu(process)
        return LocalSimulator(benchmark, privileged, batch_size)
    except RunError:
        raise
    except ModuleNotFoundError as error:
        raise not_installed(benchmark, error) from error
    except Exception as error:
        entry = local_benchmarks().get(benchmark.type)
        tasks = f"\nIts tasks: {', '.join(entry.suites)}" if entry and not benchmark.server else ""
        raise UsageError(f"Cannot build {benchmark.type}: {explain(error)}{tasks}") from error


def not_installed(benchmark: Benchmark, error: ImportError) -> UsageError:
    """Return the error for a benchmark's missing package, naming the pip extra or the env server that provides it."""
    entry = local_benchmarks().get(benchmark.type)
    extra = "remote" if benchmark.server else entry.extra if entry else ""
    if extra:
        return UsageError(
            f"{benchmark.type} needs the '{extra}' extra ({error.name} is missing). "
            f"In a checkout of lerobot_sim_ros, run: pip install '.[{extra}]'"
        )
    if benchmark.type in served_benchmarks():
        return UsageError(
            f"{benchmark.type} needs its own Python environment ({error.name} is missing here). "
            "Serve it with lerobot-env-server and pass --env.server.endpoint=tcp/HOST:PORT."
        )
    return UsageError(f"Cannot build {benchmark.type}: {error}")
