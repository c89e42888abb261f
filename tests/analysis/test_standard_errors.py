import numpy as np
import pytest
from scipy.signal import lfilter

from paretoboard.analysis import standard_errors as errors


def compute_coverage(samples, estimate_stderr, true_mean=0.0):
    """Each column of `samples` is one trial."""
    return np.mean(np.abs(samples.mean(axis=0) - true_mean) <= 2 * estimate_stderr(samples))


def estimate_with_allowance(samples):
    max_deviation = np.abs(errors.compute_deviations(samples)).max(axis=0)
    return errors.add_tail_allowance(errors.compute_iid_stderr(samples), max_deviation, len(samples))


@pytest.mark.parametrize("episode_count", [5, 10, 30, 1_000])
def test_two_standard_errors_cover_a_gaussian_mean_at_any_sample_size(episode_count):
    samples = np.random.default_rng(0).normal(size=(episode_count, 2_000))
    assert 0.93 < compute_coverage(samples, estimate_with_allowance) < 0.98


def test_the_tail_allowance_covers_an_event_that_most_samples_miss():
    samples = -1_000.0 * (np.random.default_rng(0).random((20, 2_000)) < 0.03)
    assert compute_coverage(samples, errors.compute_iid_stderr, -30) < 0.5

    def estimate_stderr(samples):
        return errors.add_tail_allowance(errors.compute_iid_stderr(samples), 1_000, 20)

    assert compute_coverage(samples, estimate_stderr, -30) > 0.95


def test_the_correlated_error_covers_an_autoregressive_series():
    samples = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(1_000, 500)), axis=0)
    assert compute_coverage(samples, errors.compute_iid_stderr) < 0.5
    assert 0.92 < compute_coverage(samples, errors.compute_correlated_stderr) < 0.99
    assert errors.detect_drift(samples).mean() < 0.01


def test_the_correlated_error_covers_copies_that_differ():
    rng, copy_indices = np.random.default_rng(0), np.arange(550) % 11
    samples = rng.normal(size=(11, 500))[copy_indices] + rng.normal(size=(550, 500))
    assert 0.92 < compute_coverage(samples, lambda rows: errors.compute_correlated_stderr(rows, copy_indices)) < 0.99


def test_drift_is_told_from_noise_and_from_cycles():
    episodes, noise = np.arange(5_856.0), np.random.default_rng(0).normal(size=5_856)
    series = np.column_stack([episodes, noise + episodes / 6_000, noise, episodes % 365, 0 * episodes])
    assert errors.detect_drift(series).tolist() == [True, True, False, False, False]


def test_rounding_is_no_variation():
    assert errors.compute_iid_stderr(np.array([[0.1 + 0.2], [0.3]])).tolist() == [0]
