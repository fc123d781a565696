"""What another camera would have recorded: FFmpeg's filters on the start of a clip."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av

from dronesift.common.files import replacing

SECONDS = 5


class Variant(NamedTuple):
    filters: str = "null"
    crf: int = 14
    preset: str = "ultrafast"
    zoom: float = 1  # of the picture
    slack_px: int = 0  # how far the filters may move a labelled box


def _dimmed(gain: float, black: int) -> str:
    return f"lutyuv=y={black}+(val-16)*{gain}:u=128+(val-128)*{gain}:v=128+(val-128)*{gain}"


VARIANTS = {
    "base": Variant(),
    **{f"fps{rate}": Variant(f"fps={rate}") for rate in (15, 10, 5, 2)},
    "shake": Variant("crop=w=iw-16:h=ih-16:x=8+3*sin(n*1.7):y=8+3*cos(n*2.3):exact=1", slack_px=12),
    "pan": Variant("crop=w=iw-120:h=ih:x=n:y=0:exact=1", slack_px=120),
    "half": Variant("scale=iw/2:ih/2:flags=area", zoom=0.5),
    "x2": Variant("scale=iw*2:ih*2:flags=bicubic", zoom=2),
    "x3": Variant("scale=iw*3:ih*3:flags=bicubic", zoom=3),
    "grey": Variant("hue=s=0"),
    "inverted": Variant("hue=s=0; negate"),
    "fog": Variant(_dimmed(0.25, 150)),
    "dusk": Variant(_dimmed(0.4, 16) + "; noise=c0s=6:c0f=t:all_seed=1", crf=23),
    "crf33": Variant(crf=33, preset="veryfast"),
    # The top field of one frame with the bottom field of the next. PyAV has no `tinterlace`.
    "interlaced": Variant("setfield=tff; separatefields; select=lt(mod(n+1,4),2); weave"),
}


def write_variant(job: tuple[Path, str, Path]) -> None:
    source, name, path = job
    variant = VARIANTS[name]
    with (
        av.open(str(source)) as video,
        replacing(path) as scratch,
        av.open(str(scratch), "w", "mp4") as out,
    ):
        graph = av.filter.Graph()
        steps = [graph.add_buffer(template=video.streams.video[0])]
        for step in f"trim=duration={SECONDS}; {variant.filters}; format=yuv420p".split("; "):
            kind, _, arguments = step.partition("=")
            steps.append(graph.add(kind, arguments or None))
        graph.link_nodes(*steps, graph.add("buffersink")).configure()
        options = {"crf": str(variant.crf), "preset": variant.preset, "threads": "1"}
        if name == "interlaced":
            options["flags"] = "+ilme+ildct"
        pictures = list(_filtered(graph, video.decode(video=0)))
        rate = Fraction((len(pictures) - 1) / (pictures[-1].time - pictures[0].time))
        stream = out.add_stream("libx264", rate.limit_denominator(1001), options)
        stream.width, stream.height = pictures[0].width, pictures[0].height
        for picture in pictures:
            picture.pict_type = av.video.frame.PictureType.NONE
            out.mux(stream.encode(picture))
        out.mux(stream.encode())


def _filtered(graph: av.filter.Graph, pictures: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    for picture in chain(pictures, [None]):
        try:
            graph.push(picture)
            while True:
                yield graph.vpull()
        except av.BlockingIOError:
            continue
        except av.EOFError:
            return
