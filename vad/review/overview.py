"""What a reader must know before trusting a list of events."""

from vad import wording
from vad.catalog.selection import Choice
from vad.results.problems import skimmed
from vad.store.store import Store


def title_of(store: Store) -> str:
    """Without the folders above it, which a recipient has no need to know."""
    return store.root.rpartition("/")[2]


def caveats(choice: Choice, results: str | None) -> list[str]:
    unreadable = [record for record in choice.chosen if record.status == "unreadable"]
    scored = [r for r in choice.chosen if (its := r.scorings.get(results or "")) and its.settings]
    counts = {
        "could not be read": len(unreadable),
        "could be read only in part": sum(record.status == "partial" for record in choice.chosen),
        "not scored" + f" by {results}" * bool(results): len(choice.chosen)
        - len(unreadable)
        - len(scored),
        "with no known time left out of this range": len(choice.undated),
    }
    found = [f"{wording.count(count, 'file')} {what}" for what, count in counts.items() if count]
    return [*found, *filter(None, [skimmed(r.fullest_pass([results]) for r in scored)])]
