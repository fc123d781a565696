"""A random camera. Real and rendered footage go through it alike."""

from functools import cache

import av
import cv2
import numpy as np

from dronesift.boxes import Array, Size
from dronesift.simulation.actors import log_uniform
from dronesift.simulation.flyers import Rng

FAINTEST = 16  # grey levels
RATES = 2, 5, 5, 10, 12.5, 15, 25  # frames a second


def frame_rate(rng: Rng) -> float | None:
    """None for the rate that the footage has."""
    return None if rng.random() < 0.65 else float(rng.choice(RATES))


def at_rate(times: Array, rate: float) -> Array:
    """The nearest moments that a camera of that rate has a frame for."""
    return np.round(times * rate + 0.01 * np.sign(times)) / rate


def rescaled(film: Array, size: Size) -> Array:
    if film.shape[2:0:-1] == size:
        return film
    how = cv2.INTER_AREA if size[0] < film.shape[2] else cv2.INTER_CUBIC
    return np.stack([cv2.resize(picture, size, interpolation=how) for picture in film])


def contrast_in(picture: Array, boxes: Array, rng: Rng) -> float:
    """Of the first box, in grey levels. With none it is any, so that noise gives nothing away."""
    if len(boxes):
        x, y, width, height = boxes[0].astype(int).tolist()
        within = picture[max(y, 0) : max(y + height + 1, 0), max(x, 0) : max(x + width + 1, 0), 1]
        if within.size:
            return float(abs(within - within.mean()).max()) + 1
    return log_uniform(rng, 15, 150)


def through_a_camera(film: Array, contrast: float, rng: Rng) -> Array:
    """float32 (frames, h, w, 3) to uint8, with another lens, sensor, exposure and encoder.

    Something of that `contrast` can still be seen afterwards.
    """
    frames, height, width, _ = film.shape
    if rng.random() < 0.3:
        film = film.mean(3, keepdims=True)
    # Side by side as channels, so that one call filters every frame.
    stack = np.ascontiguousarray(film.transpose(1, 2, 0, 3)).reshape(height, width, -1)
    if rng.random() < 0.5:
        stack = _blurred(stack, log_uniform(rng, 0.4, 1.5 if contrast > 35 else 0.7))
    if rng.random() < 0.3:
        stack += rng.uniform(0.3, 2.5) * (stack - _blurred(stack, rng.uniform(0.8, 3)))
    mean = float(stack[::4, ::4].mean())
    gain = log_uniform(rng, 0.25, 1) if rng.random() < 0.25 else log_uniform(rng, 0.7, 1.6)
    gain = max(gain, min(FAINTEST / contrast, 1))
    inverted = film.shape[3] == 1 and rng.random() < 0.5
    level = np.clip(255 - mean if inverted else mean, 0, 255) * rng.uniform(
        0.55, 0.9
    ) + rng.uniform(10, 45)
    stack = (stack - mean) * np.float32(-gain if inverted else gain) + np.float32(level)
    film = stack.reshape(height, width, frames, -1).transpose(2, 0, 1, 3)
    if rng.random() < 0.1:  # shake that was not taken out
        film = np.stack([_shifted(picture, rng.normal(0, 0.8, 2)) for picture in film])
    if rng.random() < 0.05:  # interlacing
        film = film.copy()
        film[:, ::2] = np.roll(film[:, ::2], rng.integers(1, 3), 2)
    noise = min(log_uniform(rng, 0.3, 5), gain * contrast / 9)
    film = film + np.float32(noise) * _noise(frames, height, width, rng)
    tall = cv2.convertScaleAbs(np.maximum(film, 0).reshape(frames * height, width, -1))
    if rng.random() < 0.5:
        _, jpeg = cv2.imencode(".jpg", tall, [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(35, 95))])
        tall = cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED)  # type: ignore[assignment]
    tall = tall if tall.ndim == 3 else cv2.cvtColor(tall, cv2.COLOR_GRAY2RGB)
    return tall.reshape(frames, height, width, 3)


def recorded(film: Array, times: Array, contrast: float, rng: Rng) -> Array:
    """uint8 (frames, h, w, 3), through H.264 at a low bit rate.

    Unlike JPEG, that smears a small mover differently in each frame, much as wingbeats would.
    """
    _, height, width, _ = film.shape
    # At this quantiser, a step is about the object's contrast. Past it, the object is erased.
    coarsest = np.clip(8 + 6 * np.log2(contrast), 30, 46)
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height = width + width % 2, height + height % 2
    encoder.pix_fmt, encoder.thread_count, decoder.thread_count = "yuv420p", 1, 1
    quantiser = round(rng.uniform(coarsest - 12, coarsest))
    encoder.options = {"qp": str(quantiser), "preset": "veryfast", "tune": "zerolatency"}
    _, in_order, positions = np.unique(times, return_index=True, return_inverse=True)
    even = np.pad(film[in_order], [(0, 0), (0, height % 2), (0, width % 2), (0, 0)], "edge")
    pictures = []
    for number, rgb in enumerate(even):
        picture = av.VideoFrame.from_ndarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), "yuv420p")
        picture.pts = number
        (decoded,) = decoder.decode(*encoder.encode(picture))
        pictures.append(cv2.cvtColor(decoded.to_ndarray(), cv2.COLOR_YUV2RGB_I420))
    return np.stack(pictures)[positions, :height, :width]


def _blurred(stack: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(stack, (0, 0), sigma).reshape(stack.shape)


def _shifted(picture: Array, by: Array) -> Array:
    size = picture.shape[1::-1]
    middle = (np.subtract(size, 1) / 2 + by).tolist()
    return cv2.getRectSubPix(np.ascontiguousarray(picture), size, middle).reshape(picture.shape)


@cache
def _noise_table() -> Array:
    return np.random.default_rng(0).standard_normal(1 << 20, np.float32)


def _noise(frames: int, height: int, width: int, rng: Rng) -> Array:
    """A stretch of one table, since drawing it afresh would cost more than all the rest."""
    count, table = frames * height * width, _noise_table()
    if count >= len(table):
        return rng.standard_normal((frames, height, width, 1), np.float32)
    start = rng.integers(len(table) - count)
    return table[start : start + count].reshape(frames, height, width, 1)
