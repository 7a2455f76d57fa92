"""The solvers "sgd" and "adam": learning-rate rules and stopping, between the trainer's epochs."""

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from sklearn.exceptions import ConvergenceWarning

from densefit.engine.threads import Team
from densefit.network import DivergenceError
from densefit.network.history import BestWeights
from densefit.network.settings import Settings
from densefit.neural_network.objective import Objective, divergence
from densefit.optimizers import SGD, Adam, Optimizer

if TYPE_CHECKING:
    from densefit.neural_network.base import BaseMLP

_AUTO_BATCH_SIZE = 200
_ADAPTIVE_DIVISOR, _ADAPTIVE_FLOOR = 5, 1e-6


class Descent:
    """One call of `fit` or `partial_fit`. It keeps the model's record of epochs up to date."""

    def __init__(
        self, model: "BaseMLP", objective: Objective, validation_score: Callable[[Team], float] | None
    ) -> None:
        self.model, self.objective, self.validation_score = model, objective, validation_score
        self.state, self.trainer = objective.network.state, objective.network.trainer
        self.batch_size = _AUTO_BATCH_SIZE if model.batch_size == "auto" else int(model.batch_size)
        self.n_batches = -(-len(objective.data) // self.batch_size)
        self.rule = model.learning_rate if model.solver == "sgd" else "constant"
        self.squared_weights = objective.squared_weights()
        self.best = BestWeights(self.state) if validation_score else None
        self.converged = False

    def run(self, n_epochs: int, must_converge: bool) -> None:
        self.model.n_iter_ = 0
        try:
            self._epochs(n_epochs)
            if must_converge and not self.converged:
                _warn(
                    f"Stochastic Optimizer: Maximum iterations ({n_epochs}) reached and the optimization "
                    "hasn't converged yet."
                )
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
        except DivergenceError:
            self.state.restart()
            if not self.best:
                raise divergence() from None
            self._record(math.nan)
            self.model.validation_scores_.append(math.nan)
            _warn("Training diverged, so the best earlier weights are kept. Lower learning_rate_init.")
        if self.best:
            self.best.restore()

    def _epochs(self, n_epochs: int) -> None:
        model, data, settings = self.model, self.objective.data, self._settings()
        with self.trainer.team(data, settings, None, n_epochs) as team:
            if self.validation_score and model.validation_scores_:
                # A warm start may bring other rows, on which the earlier best score means nothing.
                model.best_validation_score_ = self.validation_score(team)
            while True:
                rate = model._rate
                stretch = 1 if self.rule == "invscaling" else n_epochs - model.n_iter_
                for loss in self.trainer.epochs(data, settings, stretch, team):
                    self._end_epoch(loss, team)
                    # Epochs that run to their end leave the trainer's program ready for the next call.
                    if stretch > 1 and (self.converged or model._rate != rate):
                        break
                if self.converged or model.n_iter_ == n_epochs:
                    return
                settings = self._settings()

    def _settings(self) -> Settings:
        model = self.model
        optimizer: Optimizer = (
            SGD(model._rate, model.momentum, bool(model.nesterovs_momentum))
            if model.solver == "sgd"
            else Adam(model._rate, model.beta_1, model.beta_2, model.epsilon)
        )
        return Settings(optimizer, self.batch_size, bool(model.shuffle), l2_over_batch=self.objective.l2)

    def _end_epoch(self, loss: float, team: Team) -> None:
        model, objective = self.model, self.objective
        before, self.squared_weights = self.squared_weights, objective.squared_weights()
        if not math.isfinite(self.squared_weights):
            raise divergence()
        # The mean over the epoch's batches, each before its update, taking the change to be steady.
        typical = before + (self.squared_weights - before) * (self.n_batches - 1) / (2 * self.n_batches)
        self._record(objective.reported(loss, objective.penalty(typical, self.n_batches)))

        gain = self._validation_gain(team) if self.best else self._training_gain()
        model._n_stalled = 0 if gain >= model.tol else model._n_stalled + 1
        if self.rule == "invscaling":
            self._set_rate(model.learning_rate_init / (model.t_ + 1) ** model.power_t)
        if model._n_stalled <= model.n_iter_no_change:
            return
        if self.rule == "adaptive" and model._rate > _ADAPTIVE_FLOOR:
            self._set_rate(model._rate / _ADAPTIVE_DIVISOR)
            model._n_stalled = 0
            self._say(f"No gain of tol={model.tol:g}. Setting learning rate to {model._rate:g}")
        else:
            self.converged = True
            self._say(f"No gain of tol={model.tol:g} in {model._n_stalled} consecutive epochs. Stopping.")

    def _record(self, loss: float) -> None:
        model = self.model
        model.loss_ = loss
        model.loss_curve_.append(loss)
        model.n_iter_ += 1
        model.t_ += len(self.objective.data)
        if model.verbose:
            print(f"Iteration {model.n_iter_}, loss = {loss:.8f}")

    def _training_gain(self) -> float:
        gain = self.model.best_loss_ - self.model.loss_
        if gain > 0:
            self.model.best_loss_ = self.model.loss_
        return gain

    def _validation_gain(self, team: Team) -> float:
        assert self.validation_score
        assert self.best
        score = self.validation_score(team)
        self.model.validation_scores_.append(score)
        self._say(f"Validation score: {score:f}")
        gain = score - self.model.best_validation_score_
        if gain > 0:
            self.model.best_validation_score_ = score
            self.best.observe(-score)
        return gain

    def _set_rate(self, rate: float) -> None:
        # scikit-learn's velocity is a past step, which keeps its length when the rate changes.
        for velocity in self.state.moments.values():
            velocity.flat *= self.model._rate / rate
        self.model._rate = rate

    def _say(self, message: str) -> None:
        if self.model.verbose:
            print(message)


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
