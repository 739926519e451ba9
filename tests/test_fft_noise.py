import numpy as np
import pytest
from scipy import fft

from tallynet.sums.circuit.flat import FFT_NOISE, FFT_NOISE_NORM

SHAPES = {
    "flat": lambda x, rng: np.ones_like(x),
    "random": lambda x, rng: rng.random(len(x)),
    "bell": lambda x, rng: np.exp(-200 * (x - 0.5) ** 2),
    "steep": lambda x, rng: np.exp(-500 * x),
    "comb": lambda x, rng: (np.arange(len(x)) % 7 == 0) * 1.0,
    "spikes": lambda x, rng: rng.random(len(x)) ** 2000,
}


@pytest.mark.parametrize("left", SHAPES)
@pytest.mark.parametrize("right", SHAPES)
def test_the_noise_bound_holds(left, right):
    """SciPy and rocket-fft wrap the same transforms, and extended precision is the reference."""
    rng = np.random.default_rng(0)
    for length in (400, 3001):
        a, b = (SHAPES[name](np.linspace(0, 1, length), rng) for name in (left, right))
        size = fft.next_fast_len(2 * length - 1, real=True)
        found = fft.irfft(fft.rfft(a, size) * fft.rfft(b, size), size)[: 2 * length - 1]
        error = np.abs(found - np.convolve(a.astype(np.longdouble), b))
        norms = np.linalg.norm(a) * np.linalg.norm(b)
        assert error.max() < FFT_NOISE * norms
        assert np.linalg.norm(error) < FFT_NOISE_NORM * (norms + np.linalg.norm(found))
