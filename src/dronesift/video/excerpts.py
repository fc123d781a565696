"""Some seconds of a long video, without decoding the rest."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from dronesift.video.decoder import Decoder
from dronesift.video.frame import Frame
from dronesift.video.keyframes import Keyframe

Span = tuple[float, float]  # seconds, with both ends


def keyframe_before(time_s: float, keyframes: Sequence[Keyframe]) -> Keyframe | None:
    """None for the video's start."""
    after = bisect_right(keyframes, time_s, key=lambda keyframe: keyframe.time_s)
    return keyframes[after - 1] if after and keyframes[after - 1].frame else None


def merged(spans: Iterable[Span]) -> list[Span]:
    whole: list[Span] = []
    for start_s, end_s in sorted(spans):
        if whole and start_s <= whole[-1][1]:
            start_s, end_s = whole[-1][0], max(end_s, whole.pop()[1])
        whole.append((start_s, end_s))
    return whole


def frames_in(
    spans: Iterable[Span], path: Path, stream: int, keyframes: Sequence[Keyframe]
) -> Iterator[Frame]:
    waiting = merged(spans)[::-1]
    while waiting:
        start = keyframe_before(waiting[-1][0], keyframes)
        with closing(iter(Decoder(path, stream=stream, start=start))) as frames:
            for frame in frames:
                while waiting and frame.time_s > waiting[-1][1]:
                    waiting.pop()
                if not waiting:
                    return
                if frame.time_s >= waiting[-1][0]:
                    yield frame
                elif (ahead := keyframe_before(waiting[-1][0], keyframes)) and (
                    ahead != start and ahead.frame > frame.index
                ):
                    break
            else:
                return
