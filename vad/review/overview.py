"""The title and the caveats that head both the page and the report."""

from vad import wording
from vad.catalog.selection import SelectedVideos
from vad.results.problems import describe_skipping
from vad.store.store import Store


def title_of(store: Store) -> str:
    """The store's name, without the folders above it, which a recipient has no need to know."""
    return store.root.rpartition("/")[2]


def caveats(choice: SelectedVideos, recipe: str | None) -> list[str]:
    """A phrase for each reason that a recipe's events may not cover all the chosen videos."""
    statuses = [record.status for record in choice.chosen]
    scored = [record for record in choice.chosen if record.has_results(recipe)]
    unscored = len(statuses) - statuses.count("unreadable") - len(scored)
    counts = {
        "could not be read": statuses.count("unreadable"),
        "could be read only in part": statuses.count("partial"),
        f"not scored by {recipe}" if recipe else "not scored": unscored,
        "with no known time left out of this range": len(choice.undated),
    }
    found = [f"{wording.count(count, 'file')} {what}" for what, count in counts.items() if count]
    if skipping := describe_skipping(record.fullest_pass([recipe]) for record in scored):
        found.append(skipping)
    return found
