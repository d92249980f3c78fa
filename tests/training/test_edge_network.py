import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from seld.conventions import to_vectors
from seld_train.networks.edge_features import EdgeFeatures
from seld_train.networks.gaussian import filter_directions, posterior
from seld_train.networks.memory import Memory
from seld_train.networks.pldiset_edge import EdgeSettings
from seld_train.networks.spectrum import ConvSpectrum, periodic_hann
from support import arriving

pytestmark = pytest.mark.usefixtures("_seeded")


@pytest.fixture
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("size", "hop", "highest"), [(960, 480, 7_400), (1_024, 480, 12_000), (1_024, 600, 12_000)])
def test_the_convolution_equals_a_float64_fft(size, hop, highest, training):
    layer = ConvSpectrum(periodic_hann(size), hop, highest).train(training)
    audio = np.random.default_rng(0).standard_normal((2, 6 * hop, 4))
    real, imaginary = layer(torch.tensor(audio, dtype=torch.float32)).numpy().transpose(3, 0, 1, 2, 4)
    windows = np.lib.stride_tricks.sliding_window_view(audio, size, axis=1)[:, ::hop][:, : real.shape[1]]
    expected = np.fft.rfft(windows * periodic_hann(size))[..., layer.bins]
    assert set(layer.bins) >= set(range(highest * size // 24_000 + 1))
    np.testing.assert_allclose(real, expected.real, atol=1e-6 * abs(expected).max())
    ours = real + 1j * imaginary
    products = [(each * each[:, :, :1].conj()).real for each in (ours, expected)]
    np.testing.assert_allclose(*products, atol=1e-6 * products[1].max())


def test_features_equal_a_float64_reference(demo_audio):
    audio = demo_audio[120_000:144_000].astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(audio, ((480, 0), (0, 0))), 960, axis=0)[::480]
    spectrum = np.fft.rfft(windows * periodic_hann(960))
    mels = np.linspace(60 * 0.015, 15 + 27 * np.log(7.4) / np.log(6.4), 66)
    edges = np.where(mels < 15, mels / 0.015, 1000 * 6.4 ** ((mels - 15) / 27))
    bands = [np.interp(np.arange(481) * 25, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(64)]
    energy = (abs(spectrum) ** 2).sum(1) @ np.transpose(bands) + 1e-9
    intensity = (spectrum * spectrum[:, :1].conj()).real @ np.transpose(bands)
    maps = EdgeFeatures(7_400).eval()(torch.tensor(audio[None], dtype=torch.float32), Memory())[0].numpy()
    np.testing.assert_allclose(maps[:4], 2 * intensity.swapaxes(0, 1) / energy, atol=1e-3)
    np.testing.assert_allclose((maps[5] - 0.75) * 8, np.log(energy), atol=1e-3)


def test_an_untrained_network_already_points_at_a_lone_source():
    audio = arriving(np.random.default_rng(0).standard_normal(24_000) * 0.1, 120, 30)
    direction = EdgeSettings().build(2).eval()(torch.from_numpy(audio)[None], Memory()).direction[0, -1].detach()
    np.testing.assert_allclose(torch.nn.functional.normalize(direction, dim=-1), [to_vectors(120, 30)] * 3, atol=1e-3)


def test_the_filter_is_a_kalman_filter():
    rng = np.random.default_rng(0)
    observed, precision, kept = rng.standard_normal((50, 3)), rng.lognormal(2, 2, 50), rng.uniform(0.01, 0.98, 50)
    evidence = torch.tensor(np.c_[observed * precision[:, None], precision])[None, :, None]
    means, variances = filter_directions(evidence, torch.tensor(np.log(kept)).view(1, -1, 1, 1), Memory())
    mean, variance = np.zeros(3), 1.0
    for frame in range(50):
        predicted = 1 / (1 + kept[frame] * (1 / variance - 1))
        transition = kept[frame] * predicted / variance
        assert predicted - transition**2 * variance >= 0  # the process noise
        gain = predicted / (predicted + 1 / precision[frame])
        mean, variance = transition * mean + gain * (observed[frame] - transition * mean), (1 - gain) * predicted
        np.testing.assert_allclose(means[0, frame, 0], mean)
        np.testing.assert_allclose(variances[0, frame, 0], variance)


def test_the_posterior_is_bayes_rule():
    matrix, observed, noise = torch.randn(3, 3).double(), torch.randn(3).double(), torch.rand(3).double()
    gain = matrix.T @ torch.linalg.inv(matrix @ matrix.T + noise.diag())
    mean, covariance = posterior(observed, matrix, noise)
    torch.testing.assert_close(mean, gain @ observed)
    torch.testing.assert_close(covariance, torch.eye(3) - gain @ matrix)
    assert posterior(observed, matrix, 2 * noise)[1].trace() > covariance.trace()


@settings(max_examples=8)
@given(st.sets(st.integers(1, 29)), st.integers(1, 5), st.integers(0, 2), st.booleans())
@torch.no_grad()
def test_blocks_equal_the_whole_with_a_bounded_state(cuts, tracks, look_ahead, shared):
    network = EdgeSettings(tracks=tracks, look_ahead=look_ahead, shared=shared, context=7).build(5).eval()
    audio, whole = torch.randn(1, 30 * 2_400, 4) * 0.1, Memory()
    expected, state, blocks = network(audio, whole).results(), [], []
    for block in audio.tensor_split([cut * 2_400 for cut in sorted(cuts)], 1):
        memory = Memory(state)
        blocks.append(network(block, memory).results())
        state = memory.state
        assert [each.shape for each in state] == [each.shape for each in whole.state]
    for parts, result in zip(zip(*blocks, strict=True), expected, strict=True):
        torch.testing.assert_close(torch.cat(parts, 1), result, atol=1e-4, rtol=0)
