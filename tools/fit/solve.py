"""Fits the cost model to timings, by Levenberg-Marquardt on the logarithms of its terms and of time.

The planner needs the order of one problem's plans more than their times. So most of the loss is each plan's error
beside its problem's mean error, and plans count more the nearer they are to the best, measured or modelled.
"""

import numpy as np
from planner import Planner
from timings import Samples

ROUNDS = 10
NEARNESS = 0.12  # a plan that is this much slower than the best has 1 / e of its weight
LEAST_WEIGHT = 0.03
TYPICAL_ERROR = 0.06  # larger errors count by their size, not by its square
LENGTH_POWER = 0.25  # long problems are rare among the timings, and count more by this power of their time
MEAN_WEIGHT = 0.1  # of a problem's mean error
KERNEL_STIFFNESS = 0.1  # holds each kernel's factors near 1
TERM_STIFFNESS = 0.003  # holds the other terms where they started, if the timings say little of them
LEAST_VALUE, NUDGE = 1e-5, 1e-4


class Fit:
    """A sample depends on one family's terms and one kernel's, so one nudge serves that term of all of them. Each such
    set of terms is a column of the Jacobian; `terms` says which one each kernel means by each column."""

    def __init__(self, planner: Planner, samples: Samples) -> None:
        self.planner, self.samples = planner, samples
        family_width, kernel_width = len(planner.terms("families")), len(planner.terms("kernels"))
        first_kernel = len(planner.names) - kernel_width * len(planner.kernels)
        first_family = first_kernel - family_width * len(planner.families)
        rows = []
        for kernel in range(len(planner.kernels)):
            family = min(planner.c.fit_family_of(kernel), len(planner.families) - 1)  # the others depend on none
            of_family = first_family + family * family_width + np.arange(family_width)
            of_kernel = first_kernel + kernel * kernel_width + np.arange(kernel_width)
            rows.append(np.concatenate([np.arange(first_family), of_family, of_kernel]))
        self.terms = np.array(rows)
        self.rows_of = [np.flatnonzero(samples.kernel == kernel) for kernel in range(len(rows))]
        self.x = np.log(np.maximum(planner.values, LEAST_VALUE))
        is_factor = np.arange(len(self.x)) >= first_kernel
        self.rest = np.where(is_factor, 0, self.x)
        self.stiffness = np.where(is_factor, KERNEL_STIFFNESS, TERM_STIFFNESS)
        self.weights = np.ones(len(samples.numbers))
        best = samples.log_time - samples.above_least(samples.log_time)
        self.importance = np.exp(LENGTH_POWER * (best - best.mean()))

    def modelled(self, x: np.ndarray) -> np.ndarray:
        self.planner.values[:] = np.exp(x)
        return np.asarray(np.log(self.planner.price(self.samples.numbers)))

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values, self.samples.starts))

    def errors(self, modelled: np.ndarray) -> np.ndarray:
        """With most of each problem's mean error taken away."""
        errors = modelled - self.samples.log_time
        means = self.sums(self.weights * errors) / self.sums(self.weights)
        return np.asarray(errors - (1 - MEAN_WEIGHT) * means[self.samples.problem])

    def loss(self, x: np.ndarray, modelled: np.ndarray) -> float:
        misfit = self.weights @ (self.errors(modelled) * (modelled - self.samples.log_time))
        return float(misfit + self.stiffness @ (x - self.rest) ** 2)

    def reweigh(self, modelled: np.ndarray) -> None:
        behind = np.minimum(self.samples.above_least(modelled), self.samples.above_least(self.samples.log_time))
        self.weights = np.exp(-behind / NEARNESS) + LEAST_WEIGHT
        self.weights /= np.sqrt(self.sums(self.weights))[self.samples.problem]
        self.weights *= self.importance
        self.weights /= np.hypot(1, self.errors(modelled) / TYPICAL_ERROR)

    def normal_equations(self, modelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.empty((self.terms.shape[1], len(modelled)), np.float32)
        for column, terms in enumerate(self.terms.T):
            slopes[column] = (self.modelled(self.x + NUDGE * np.isin(range(len(self.x)), terms)) - modelled) / NUDGE
        hessian, gradient = np.diag(self.stiffness), self.stiffness * (self.x - self.rest)
        by_problem = np.zeros((len(self.samples.starts), len(self.x)))
        errors = self.errors(modelled)
        for terms, rows in zip(self.terms, self.rows_of):
            if not len(rows):
                continue
            weighted = slopes[:, rows] * self.weights[rows]
            hessian[np.ix_(terms, terms)] += weighted @ slopes[:, rows].T
            gradient[terms] += weighted @ errors[rows]
            problems, starts = np.unique(self.samples.problem[rows], return_index=True)
            by_problem[np.ix_(problems, terms)] += np.add.reduceat(weighted, starts, axis=1).T
        by_problem /= np.sqrt(self.sums(self.weights))[:, None]
        return hessian - (1 - MEAN_WEIGHT) * by_problem.T @ by_problem, gradient

    def run(self) -> None:
        """Leaves the result in the planner."""
        damping, modelled = 1.0, self.modelled(self.x)
        for number in range(ROUNDS):
            self.reweigh(modelled)
            hessian, gradient = self.normal_equations(modelled)
            for _ in range(8):
                step = np.linalg.solve(hessian + damping * np.eye(len(self.x)), -gradient)
                x = np.maximum(self.x + np.clip(step, -1, 1), np.log(LEAST_VALUE))
                tried = self.modelled(x)
                if self.loss(x, tried) < self.loss(self.x, modelled):
                    self.x, modelled, damping = x, tried, damping / 4
                    break
                damping *= 5
            error, regret = np.median(abs(modelled - self.samples.log_time)), self.samples.regrets(modelled).mean()
            print(f"round {number + 1}: median error {error:.1%}, mean regret {regret:.2%}", flush=True)
        self.modelled(self.x)
