"""What became of the labels that arrived later."""

from collections.abc import Iterator

from deadreckon.io import OutcomeCounts


def outcome_notes(counts: OutcomeCounts | None) -> Iterator[str]:
    if counts is None:
        return
    revised = f", {counts.revised:,} revised" if counts.revised else ""
    yield (
        f"Outcomes by id: {counts.matched:,} matched, {counts.unmatched:,} unmatched, "
        f"{counts.conflicting:,} conflicting{revised}."
    )
    if counts.unmatched and not counts.matched:
        yield "No outcome matches a prediction. Check that both sides spell the ids alike, leading zeros included."
    if counts.conflicting:
        yield "An id with two outcomes at once gets neither. An outcome replaces a label in the log."
    if counts.shared:
        yield f"{counts.shared:,} of the outcomes' ids belong to several predictions, which all got that label."
