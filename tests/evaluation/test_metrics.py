import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as peer

from vicinal.evaluation import metrics


@given(st.integers(0, 10_000))
def test_ranking_metrics_equal_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    positive, score = np.r_[True, False, rng.random(40) < 0.3], rng.integers(0, 6, 42) / 5
    assert metrics.roc_auc(positive, score) == pytest.approx(peer.roc_auc_score(positive, score))
    assert metrics.average_precision(positive, score) == pytest.approx(peer.average_precision_score(positive, score))


@pytest.mark.parametrize(("hits", "n_rows"), [(0, 10), (7, 10), (10, 10), (880, 1000)])
def test_the_interval_is_wilsons(hits, n_rows):
    found = metrics.accuracy_interval(np.arange(n_rows) < hits)
    assert (found.low, found.high) == pytest.approx(binomtest(hits, n_rows).proportion_ci(method="wilson"))


def test_the_confusion_matrix_equals_scikit_learn():
    labels, predicted = np.random.default_rng(0).integers(0, 4, (2, 50))
    assert np.array_equal(metrics.confusion_matrix(labels, predicted, 4), peer.confusion_matrix(labels, predicted))


def test_calibration_error_weighs_each_bins_gap_by_its_rows():
    right, confidence = np.array([True, False, True, True]), np.array([0.9, 0.9, 0.5, 1.0])
    assert metrics.calibration_error(right, confidence) == pytest.approx((2 * 0.4 + 0.5) / 4)
