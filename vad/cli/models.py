"""The commands `recipe` and `fetch`."""

import shlex
import sys
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from vad.api import models as api
from vad.cli import options
from vad.cli.output import Format, print_record, printable
from vad.cli.progress import ConsoleProgress


def recipe(
    name: Annotated[
        str,
        Argument(
            metavar="NAME|FILE",
            help="A built-in recipe or a recipe file. Without one, the default recipe is printed.",
            show_default=False,
        ),
    ] = "default",
    settings: options.Settings = None,
) -> None:
    """Print a whole recipe with its prompts, for you to save and edit."""
    import yaml

    from vad.recipe import load_recipe

    filled_by_training: Any = {"name": True, "detector": {"classes", "weights"}}
    loaded = load_recipe(name, settings or ())
    tree = loaded.model_dump(mode="json", exclude=filled_by_training)
    tree["objects"] = tree["objects"] or False  # If it were left out, `default` would supply it.
    tree = {key: value for key, value in tree.items() if value is not None}
    print(yaml.safe_dump(tree, sort_keys=False, allow_unicode=True, width=100), end="")


def fetch(
    folder: Annotated[
        str,
        Argument(metavar="FOLDER", help="The folder to download into. It may hold other models."),
    ],
    recipe: options.RecipeName = None,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="URI", help="Fetch what this trained model needs. Repeatable."),
    ] = None,
    settings: options.Settings = None,
    form: options.OutputFormat = Format.table,
) -> None:
    """Download a recipe's models into a folder, for machines with no network."""
    with ConsoleProgress() as progress:
        done = api.fetch(
            folder, recipe=recipe, model=models or (), settings=settings or (), progress=progress
        )
    if form is not Format.table:
        print_record(asdict(done), form)
    elif not done.models:
        print("There is nothing to fetch: the encoder downloads no weights.")
    else:
        print(printable(f"{done.folder} holds {', '.join(done.models)}."))
        print("Copy it to the other machine, and set these there, with the path that it then has:")
        for name, value in done.environment.items():
            if sys.platform == "win32":
                print(printable(f"  $env:{name} = '{value}'"))
            else:
                print(printable(f"  export {name}={shlex.quote(value)}"))
