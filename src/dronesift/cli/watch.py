"""`dronesift watch`."""

from typing import Annotated

import typer

from dronesift.cli.scan import MinScoreOption, ModelOption, OutOption, finite


def watch(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="rtsp:// or http:// addresses, recorders' folders, or a .yaml file of cameras.",
        ),
    ],
    out: OutOption,
    webhook: Annotated[str | None, typer.Option(metavar="URL", help="POST messages there.")] = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="URL", help="Publish them at mqtt://HOST/TOPIC.")
    ] = None,
    model: ModelOption = None,
    min_score: MinScoreOption = None,
    keep_gb: Annotated[
        float, typer.Option(min=0, callback=finite, help="Of clips and pictures with no verdict.")
    ] = 10,
) -> None:
    """Watch live cameras, and tell of each alarm as it starts. ${NAME} is from the environment."""
    from dronesift.live.watch import watch

    watch(sources, out, model, min_score, webhook, mqtt, keep_gb)
