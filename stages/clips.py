"""Read each new or changed clip to its end."""

from pathlib import Path

from dronesift.dataset.videos import index_videos
from dronesift.project.params import Params
from dronesift.project.stage import run_stage


def main(params: Params) -> None:
    print(f"clips read: {index_videos(params.data.path, Path('data/clip_info'))}")


if __name__ == "__main__":
    run_stage(main)
