import math

import numpy as np
import pytest
from oracles import assert_logs_close, ln

import tallynet as tn

SHAPES = {
    "random": lambda x, rng: rng.random(len(x)),
    "flat": lambda x, rng: np.ones(len(x)),
    "bell": lambda x, rng: np.exp(-900 * (x - 0.4) ** 2),
    "noisy bell": lambda x, rng: np.exp(-90 * (x - 0.4) ** 2) * rng.uniform(0.9, 1, len(x)),
    "convex": lambda x, rng: np.exp(40 * (x - 0.5) ** 2),
    "peaks": lambda x, rng: np.exp(9 * np.sin(70 * x)),
    "gaps": lambda x, rng: (
        rng.random(len(x)) * (np.sin(40 * x - 1) > 0.2) * (rng.random(len(x)) < 0.9)
    ),
}


def by_definition(a, b, p):
    add, power = (np.maximum, 1) if p == math.inf else (np.logaddexp, p)
    logs, other = np.full(np.add(a.shape, b.shape) - 1, -np.inf), power * ln(b)
    for index, weight in np.ndenumerate(power * ln(a)):
        part = logs[tuple(slice(i, i + n) for i, n in zip(index, b.shape))]
        add(part, other + weight, out=part)
    return logs / power


@pytest.mark.parametrize("seed", range(60))
def test_small_arrays_of_any_dimension(seed):
    rng = np.random.default_rng(seed)
    shapes, p = (
        rng.integers(1, [40, 9, 5][seed % 3], (2, seed % 3 + 1)),
        [1, 2.5, 16, math.inf][seed % 4],
    )
    a, b = (
        rng.random(shape) ** rng.choice([1, 40]) * (rng.random(shape) > 0.3) for shape in shapes
    )
    assert_logs_close(ln(tn.convolve(a, b, p)), by_definition(a, b, p))


@pytest.mark.parametrize("left", SHAPES)
@pytest.mark.parametrize("right", SHAPES)
def test_long_arrays_of_every_shape(left, right):
    rng = np.random.default_rng(0)
    a, b = SHAPES[left](np.linspace(0, 1, 8000), rng), SHAPES[right](np.linspace(0, 1, 11_001), rng)
    assert_logs_close(ln(tn.convolve(a, b, math.inf)), by_definition(a, b, math.inf))
    np.testing.assert_allclose(tn.convolve(a, b), np.convolve(a, b), rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_max_marginals_of_long_terms(shape):
    rng = np.random.default_rng(1)
    priors = np.array([SHAPES[shape](np.linspace(0, 1, 7000), rng) for _ in range(3)])
    likelihood = SHAPES["gaps"](np.linspace(0, 1, 9000), rng)
    rest = np.exp(by_definition(priors[1], priors[2], math.inf))
    messages = by_definition(likelihood, rest[::-1], math.inf)[len(rest) - 1 - 6000 :][:7000]
    expected = np.exp(ln(priors[0]) + messages - (ln(priors[0]) + messages).max())
    found = tn.SumTree(priors, tn.Likelihood(likelihood, start=6000), p=math.inf).posteriors()[0]
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-9, atol=1e-100)


def test_the_numeric_method_is_marked_approximate():
    a, b = np.random.default_rng(2).random((2, 500))
    estimate = tn.convolve(a, b, math.inf, method="numeric")
    assert estimate.exact is False
    np.testing.assert_allclose(estimate, tn.convolve(a, b, math.inf), atol=0.1)


@pytest.mark.parametrize(
    "arguments", [([1], [1], 0.9), ([1], [[1]]), ([], [1]), ([-1], [1]), (1, 1)]
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(tn.ModelError):
        tn.convolve(*arguments)
