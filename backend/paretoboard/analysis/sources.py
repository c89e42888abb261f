"""Fits a reward source's preferences to its mean rewards under random policies (Shelton 2000)."""

import numpy as np
import scipy

from paretoboard.analysis.weights import to_simplex

RIDGE_PENALTY = 1e-6


def fit_source(policies: np.ndarray, rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns (importance, preferred policy). Both are invariant to shifting and positive scaling of `rewards`.

    `policies` is (trials, observations, actions) and `rewards` each trial's mean. The model is linear in the
    logarithms of the policy, and is fitted by non-negative ridge regression.
    """
    coefficients = np.zeros(policies.shape[1:])
    if len(rewards) > 1 and rewards.std() > 1e-12 * np.abs(rewards).max():
        features = np.log(policies.reshape(len(policies), -1).clip(1e-300))
        features -= features.mean(axis=0)
        cholesky_factor = scipy.linalg.cholesky(features.T @ features + RIDGE_PENALTY * np.eye(coefficients.size))
        target = scipy.linalg.solve_triangular(
            cholesky_factor, features.T @ (rewards - rewards.mean()) / rewards.std(), trans="T"
        )
        coefficients = scipy.optimize.nnls(cholesky_factor, target, maxiter=30 * coefficients.size)[0].reshape(
            coefficients.shape
        )
    return _normalise_or_uniform(coefficients.sum(axis=1)), _normalise_or_uniform(coefficients)


def _normalise_or_uniform(amounts: np.ndarray) -> np.ndarray:
    """Normalises the last axis to sum to 1. A row of zeros becomes uniform."""
    return to_simplex(amounts + ~amounts.any(axis=-1, keepdims=True))
