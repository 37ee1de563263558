"""Finds a Hugging Face model's files, in a folder, in the cache or on the hub."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator

from vad.encoders.base import sha256_of
from vad.encoders.hub_cache import OFFLINE_ADVICE, cached_snapshot, copy_snapshot
from vad.errors import InputError, first_line
from vad.options import Options

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
HUB_FILES = ["*.json", "*.safetensors", "*.model"]
# The revision of each model when a recipe gives none. A store's keys then hold only the model's
# name, so never change an entry. To move to another revision, set it in the recipe.
PINNED = {
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "microsoft/xclip-base-patch32": "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
}


def _commit(revision: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}", revision):  # A branch or a tag can move.
        raise ValueError("should be a commit's hash of 40 characters")
    return revision


class HubModel(Options):
    """The options that name a model on Hugging Face, or a folder in the same layout."""

    section: ClassVar[str]  # The key that holds these options in a recipe.
    family: ClassVar[str]  # For messages, with its article.
    needed_files: ClassVar[tuple[str, ...]] = ("config.json", "*.safetensors")

    model: str  # A Hugging Face name or a folder.
    revision: Annotated[str, AfterValidator(_commit)] | None = None

    @property
    def title(self) -> str:
        return self.model

    @property
    def is_folder(self) -> bool:
        return Path(self.model).expanduser().is_dir()

    @property
    def commit(self) -> str | None:
        """The revision to load. None means `main` as it was when this machine downloaded it."""
        return self.revision or PINNED.get(self.model)

    def weights_identity(self) -> tuple[object, ...]:
        """The model's name and revision or, for a folder, the digests of its weights."""
        if self.is_folder:
            files = sorted(Path(self.model).expanduser().glob("*.safetensors"))
            return ([sha256_of(file) for file in files],)
        if self.commit == PINNED.get(self.model):
            return (self.model,)
        return self.model, self.commit

    def has_floating_revision(self) -> bool:
        return not self.commit and not self.is_folder

    def fetch_revision(self) -> str:
        return self.fetch().name

    def copy_weights(self, cache: Path) -> bool:
        snapshot = self.fetch()
        if self.is_folder:
            return False
        copy_snapshot(snapshot, cache, self.commit)
        return True

    def anchored(self, base: Path) -> Self:
        folder = base / Path(self.model).expanduser()
        if not folder.is_dir():
            return self
        return self.model_copy(update={"model": str(folder.resolve())})

    def fetch(self) -> Path:
        """The model's folder. It is downloaded only if this machine has no complete copy."""
        if (folder := Path(self.model).expanduser()).is_dir():
            if missing := self._missing_file(folder):
                raise InputError(
                    f"{self.model}: not {self.family} model folder: it has no {missing}"
                )
            return folder
        if not HUB_NAME.fullmatch(self.model):
            raise InputError(f"{self.section}.model: {self.model}: no such folder")
        return self._from_hub()

    def _from_hub(self) -> Path:
        from huggingface_hub import snapshot_download

        name = self.model
        folder = cached_snapshot(name, self.commit, HUB_FILES)
        if folder and not self._missing_file(folder):
            return folder
        title = f"{name} at revision {self.commit}" if self.commit else name
        try:
            folder = Path(snapshot_download(name, revision=self.commit, allow_patterns=HUB_FILES))
        except Exception as error:
            cause = first_line(error.__cause__ or error).rstrip(".")
            raise InputError(
                f"{self.section}.model: {title} is not on this machine, and Hugging Face did "
                f"not give it: {cause}; {OFFLINE_ADVICE}"
            ) from error
        if missing := self._missing_file(folder):
            raise InputError(
                f"{self.section}.model: {name} is not {self.family} model: it has no {missing}"
            )
        return folder

    def _missing_file(self, folder: Path) -> str | None:
        """The first of the needed files that the folder does not have."""
        return next((name for name in self.needed_files if not any(folder.glob(name))), None)
