"""What a reader must know before any table: the data, the leader, and how sure that is."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dronesift.report.summary import cell

SYNTHETIC = "This footage is synthetic, so these figures say nothing of real cameras."


def about_the_data(folder: str, synthetic: bool, split: pd.DataFrame) -> list[str]:
    """`split` has a row for each labelled frame."""
    test, training = (split[split["split"] == name] for name in ("test", "train"))
    clips, shared = set(test["clip"]), set(test["clip"]) & set(training["clip"])
    trained = (
        f"The models trained on other frames of {len(shared)} of them, which flatters the figures."
        if shared
        else "No model trained on them."
    )
    scored = f"Tested on {counted(len(clips), 'clip')} from the folder {folder}. {trained}"
    return [SYNTHETIC, scored] if synthetic else [scored]


def about_the_leader(details: Mapping[str, Any]) -> list[str]:
    """From each model's `Evaluation.details`."""
    tests = {key: figures["test"] for key, figures in details.items()}
    if any(test["ap"] is None for test in tests.values()):
        return ["The test clips have no drone, so they cannot show a miss. Label more flights."]
    (leader, best), *others = sorted(tests.items(), key=lambda each: -each[1]["ap"])
    ap = f"a drone AP of {cell(best['ap'], best['intervals']['ap'])}"
    found = round((best["flights_detected"] or 0) * best["flights"])
    alarms = (
        f"It raises an alarm for {found} of {counted(best['flights'], 'flight')}, with "
        f"{counted(best['false_alarms'], 'false alarm')} in {60 * best['hours']:.1f} minutes."
    )
    if not best["flights"]:
        alarms = "Too few frames in a row are scored to say whether it raises alarms."
    if not others:
        return [f"{leader} has {ap}. {alarms}"]
    low = (best["intervals"]["ap"] or (0, 1))[0]
    level = [key for key, test in others if (test["intervals"]["ap"] or (0, 1))[1] >= low]
    sure = (
        f"The lead is not certain: its interval overlaps that of {', '.join(level)}."
        if level
        else "The lead is beyond the intervals."
    )
    return [f"{leader} leads, with {ap}. {sure}", alarms]


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"
