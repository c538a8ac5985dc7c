"""Fits the weights, by asking the compiler's own cost model for its estimates."""

import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from comparison.machine import Failure
from comparison.problems import Array
from host import BUILD
from scipy.optimize import least_squares

from .samples import Row, parse_problem, write_program

Weights = dict[str, float]

# The pull of each weight towards the build's, which keeps those that the times say little about.
STIFFNESS = 0.1
# A weight of 0 has no logarithm, and starts from this. One that stays near it is 0 again.
LEAST = 0.01
# A launch's overhead is in the times and not in the estimates. This stands for it, in cycles.
OVERHEAD = 5000


class Estimator:
    """The process of `estimate-cost` for the rows of one target."""

    def __init__(self, target: str, rows: list[Row], stack: ExitStack) -> None:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / f"{target}.mlir"
        path.write_text(
            "\n".join(
                write_program(parse_problem(row["problem"]), row["type"], row, f"f{index}")
                for index, row in enumerate(rows)
            )
        )
        command, pipe = [str(BUILD / "bench/estimate-cost"), target, str(path)], subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        )
        pairs = (word.split("=") for word in self.read())
        self.weights = {name: float(value) for name, value in pairs}

    def read(self) -> list[str]:
        if not self.process.stdout or not (line := self.process.stdout.readline()):
            raise Failure("estimate-cost failed")
        return list(line.split())

    def estimate(self, weights: Weights) -> Array:
        print(*weights.values(), file=self.process.stdin, flush=True)
        return np.array(self.read(), float)


class Model(ExitStack):
    """The estimates of some timed schedules, as a function of the weights."""

    def __init__(self, rows: list[Row]) -> None:
        super().__init__()
        targets = sorted({row["target"] for row in rows})
        by_target = {target: [row for row in rows if row["target"] == target] for target in targets}
        self.estimators = [Estimator(*item, self) for item in by_target.items()]
        self.start = self.estimators[0].weights
        if any(estimator.weights != self.start for estimator in self.estimators):
            raise Failure(f"{', '.join(targets)} do not share a row of weights")
        rows = [row for each in by_target.values() for row in each]
        self.times = np.array([float(row["us"]) for row in rows])
        problems = defaultdict(list)
        for index, row in enumerate(rows):
            problems[row["target"], row["type"], row["problem"]].append(index)
        self.problems = list(problems.values())

    def estimate(self, weights: Weights) -> Array:
        return np.concatenate([estimator.estimate(weights) for estimator in self.estimators])

    def list_losses(self, weights: Weights) -> list[float]:
        """For each problem, the time of the schedule with the least estimate over the least."""
        estimates, times = self.estimate(weights), self.times
        return [times[rows][estimates[rows].argmin()] / times[rows].min() for rows in self.problems]

    def get_errors(self, weights: Weights) -> Array:
        """Only the order within a problem matters, and most among its fastest schedules."""
        ratios = np.log((self.estimate(weights) + OVERHEAD) / self.times)
        errors = []
        for rows in self.problems:
            care = (self.times[rows].min() / self.times[rows]) ** 2
            errors.append(care * (ratios[rows] - np.average(ratios[rows], weights=care**2)))
        return np.concatenate(errors)

    def fit(self) -> Weights:
        start = np.log(np.maximum(list(self.start.values()), LEAST))

        def name(logs: Array) -> Weights:
            return dict(zip(self.start, np.exp(logs).tolist(), strict=True))

        def get_residuals(logs: Array) -> Array:
            return np.append(self.get_errors(name(logs)), STIFFNESS * (logs - start))

        # An estimate that is far off has a cause that no weight stands for, and counts less.
        logs = least_squares(get_residuals, start, loss="soft_l1", f_scale=0.05).x
        return {key: float(f"{x:.2g}") * (x > 2 * LEAST) for key, x in name(logs).items()}
