from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dronesift.flow import differentiable
from dronesift.flow.lucas_kanade import flow_to_hsv, grey, lucas_kanade, quantised_flow
from dronesift.flow.settings import FlowSettings


def waves(u=0.0, v=0.0):
    """A picture with a formula, so that it can be moved by an exact fraction of a pixel."""
    y, x = np.mgrid[:64, :80] - np.array([v, u])[:, None, None]
    return np.round(128 + 60 * np.sin(0.5 * x + 0.1 * y) + 60 * np.cos(0.5 * y - 0.1 * x)).astype(
        np.uint8
    )


@given(u=st.floats(-0.9, 0.9), v=st.floats(-0.9, 0.9))
def test_recovers_a_known_sub_pixel_shift(u, v):
    flow = lucas_kanade(waves(), waves(u, v), FlowSettings(window=7))
    assert np.median(flow, axis=(1, 2)) == pytest.approx([u, v], abs=0.1)
    flow = lucas_kanade(waves(), waves(u, v), FlowSettings(damping=1))
    assert np.median(flow, axis=(1, 2)) == pytest.approx([u, v], abs=0.1)


def test_flat_sky_has_no_flow_even_when_the_light_jumps():
    sky = np.full((32, 32), 180, np.uint8)
    assert not lucas_kanade(sky, sky + 50, FlowSettings()).any()


def test_sensor_noise_stays_dark():
    before, after = np.random.default_rng(0).normal(180, 1, (2, 64, 64)).astype(np.uint8)
    assert flow_to_hsv(quantised_flow(before, after, FlowSettings()))[2].mean() < 5


@pytest.mark.parametrize("window", [3, 5, 15])
def test_equals_least_squares_made_of_opencv_filters(window):
    before, after = np.random.default_rng(0).integers(0, 2, (2, 50, 70), np.uint8) * 255
    mean = (before.astype(float) + after) / 2
    gradients = np.dstack([cv2.Sobel(mean, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1))])

    def summed(values):
        return cv2.boxFilter(
            values.reshape(50, 70, -1), -1, (window, window), normalize=False
        ).reshape(values.shape)

    normal = summed(gradients[..., None] * gradients[..., None, :]) + 32 * np.eye(2)
    expected = np.linalg.solve(
        normal, -summed(gradients * (after.astype(float) - before)[..., None])[..., None]
    )
    flow = lucas_kanade(before, after, FlowSettings(window=window)).transpose(1, 2, 0)
    assert flow[8:-8, 8:-8] == pytest.approx(expected[8:-8, 8:-8, :, 0], abs=1e-3)


def test_the_torch_version_agrees_and_has_gradients():
    before, after = waves(), waves(0.4, -0.3)
    moved = torch.tensor(after[None], dtype=torch.float32, requires_grad=True)
    flow = differentiable.lucas_kanade(torch.tensor(before[None]).float(), moved, FlowSettings())
    assert flow[0].detach().numpy() == pytest.approx(
        lucas_kanade(before, after, FlowSettings())[:, 2:-2, 2:-2], abs=1e-3
    )
    flow.square().sum().backward()
    assert moved.grad.isfinite().all() and moved.grad.any()


@given(threads=st.integers(2, 70), window=st.sampled_from([3, 7]))
def test_threads_change_nothing(threads, window):
    arguments = waves(), waves(0.4, -0.3), FlowSettings(window=window)
    assert np.array_equal(lucas_kanade(*arguments, threads), lucas_kanade(*arguments))


@pytest.mark.parametrize("window", [3, 5])
def test_the_gpus_formulas_give_the_stored_flow_and_its_picture(window):
    frames = np.random.default_rng(0).integers(0, 256, (3, 3, 40, 50), np.uint8)
    settings = FlowSettings(window=window)
    stored = np.stack([quantised_flow(grey(a), grey(b), settings) for a, b in pairwise(frames)])
    computed = differentiable.quantised_flows(torch.from_numpy(frames), settings).numpy()
    assert np.mean(computed != stored) < 1e-3 and np.abs(computed - stored).max() <= 1
    assert np.array_equal(differentiable.flow_to_hsv(torch.from_numpy(stored)), flow_to_hsv(stored))


def test_hsv_is_direction_full_saturation_and_speed():
    right_down_left_still = np.array([[[16, 0, -127, 0]], [[0, 8, 0, 0]]], np.int8)
    assert flow_to_hsv(right_down_left_still)[:, 0].tolist() == [
        [0, 64, 128, 0],
        [255] * 4,
        [128, 64, 255, 0],
    ]


def test_grey_agrees_with_opencv():
    rgb = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    assert grey(rgb.transpose(2, 0, 1)).astype(int) == pytest.approx(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), abs=1
    )
