"""How well the default recipe finds incidents, and each published method beside its paper.

    python benchmarks/accuracy.py FOOTAGE WORK [--sets mixed fights night ...]

Needs the `ffmpeg` command. docs/benchmarks.md says what FOOTAGE must hold. WORK keeps the
copies and the stores.
"""

import argparse
from functools import partial
from pathlib import Path

import methods
import untrained

PUBLISHED = {
    "ped2-trained": [("ped2", methods.on_ped2)],
    "ped2-speed": [("ped2", methods.ped2_speed)],
    "ucf-crime": [("ucf-crime", methods.on_ucf_crime)],
    "fights-trained": [("fights", methods.on_fights)],
    "copies": [("fights", methods.copy_size), ("deck-fire", methods.copy_size)],
}
UNTRAINED = {
    "mixed": untrained.mixed,
    "fights": untrained.fights,
    "ped2": untrained.ped2,
    "crowd": untrained.crowd,
    "deck-fire": untrained.deck_fire,
}


def main() -> None:
    names = [*UNTRAINED, "night", *PUBLISHED]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("footage", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--seed", type=int, default=untrained.UNSEEN_SEED, help="of the night")
    arguments = parser.parse_args()
    plain = {name: (name, run) for name, run in UNTRAINED.items()}
    plain["night"] = "mixed", partial(untrained.generated_night, seed=arguments.seed)
    rows = []
    for name in arguments.sets:
        print(name, flush=True)
        if name in plain:
            folder, measure = plain[name]
            measure(arguments.footage / folder, arguments.work / name)
        for folder, run in PUBLISHED.get(name, []):
            rows += run(arguments.footage / folder, arguments.work / name / folder)
    if rows:
        print(methods.as_table(rows))


if __name__ == "__main__":
    main()
