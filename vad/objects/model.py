"""The object model, which names and boxes what a picture shows. Nothing here imports torch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import PositiveInt

from vad.encoders.base import gpu_kind, sha256_of
from vad.encoders.gpu_use import using_gpu
from vad.encoders.hub_model import HubModel
from vad.errors import InputError, VadError, first_line
from vad.objects.networks.base import ObjectNetwork
from vad.objects.networks.config import CONFIG_FILES, NetworkConfig, read_settings
from vad.objects.networks.export_cache import exported
from vad.objects.networks.onnx_network import OnnxNetwork
from vad.options import digest


class ObjectModel(HubModel):
    """The options that choose the object model."""

    section = "objects"
    family = "a detection"

    model: str = "facebook/detr-resnet-50"  # A Hugging Face name, a folder or an ONNX file.
    precision: Literal["auto", "float32"] = "auto"  # `auto` is int8 on CPUs, float16 on GPUs.
    gpu_batch_size: PositiveInt = 32  # In pictures.

    @property
    def is_file(self) -> bool:
        return self._path.is_file()

    @property
    def _path(self) -> Path:
        return Path(self.model).expanduser()

    def identity(self) -> str:
        """A digest of the model's name and revision or, for one on disk, of its content."""
        if not self._path.exists():
            return digest(self.section, *self.weights_identity())
        configs = [self._config_folder() / name for name in CONFIG_FILES]
        weights = sha256_of(self._path) if self.is_file else self.weights_identity()
        return digest(weights, [sha256_of(file) for file in configs if file.is_file()])

    def anchored(self, base: Path) -> Self:
        """A copy whose path is absolute, since workers have their own working directory."""
        if (file := base / self._path).is_file():
            # A link is not followed, because the model's config lies beside the link.
            return self.model_copy(update={"model": str(file.parent.resolve() / file.name)})
        return super().anchored(base)

    def has_floating_revision(self) -> bool:
        return not self.is_file and super().has_floating_revision()

    def copy_weights(self, cache: Path) -> bool:
        if self.is_file:
            return False
        with self._reading():
            self.hub_files()
        return super().copy_weights(cache)

    def fetch(self) -> Path:
        if self._path.suffix.lower() == ".onnx" and not self.is_folder:
            raise InputError(f"objects.model: {self.model}: no such file")
        return super().fetch()

    def can_use_gpu(self) -> bool:
        return not self.is_file

    def prepare(self, say: Callable[[str], None]) -> None:
        """Download and check the model, and export it unless this machine will use a GPU."""
        say(f"Loading {self.title}")
        for_gpu = self.can_use_gpu() and gpu_kind() is not None
        with using_gpu(False):  # Only the workers need it there.
            self._load(for_gpu, say)

    def load(self) -> ObjectNetwork:
        """The network: in torch on a GPU, and otherwise in ONNX Runtime."""
        return self._load(self.can_use_gpu() and gpu_kind() is not None, lambda _: None)

    def _load(self, in_torch: bool, say: Callable[[str], None]) -> ObjectNetwork:
        with self._reading():
            if self.is_file:
                return OnnxNetwork(self._path, read_settings(self._config_folder()))
            folder, config = self.hub_files()
            if not in_torch:
                # A model from the hub lies in a folder that is named after its revision.
                revision = None if self.is_folder else folder.name
                name = f"objects-{digest(self.identity(), revision, self.code_version)}"
                notice = f"Converting {self.title} for CPUs. This is done once, and takes a minute"
                if file := exported(folder, name, self.precision, lambda: say(notice)):
                    return OnnxNetwork(file, read_settings(folder))
                say(f"{self.title} cannot be converted to ONNX, so it runs more slowly in torch")
            from vad.objects.networks.torch_network import TorchNetwork

            return TorchNetwork.on_best_device(folder, config, self.precision, self.gpu_batch_size)

    def hub_files(self) -> tuple[Path, NetworkConfig]:
        """The model's folder and its config. Raise ValueError if it is no detector."""
        settings = read_settings(folder := self.fetch())
        kinds = settings.get("architectures") or [settings.get("model_type")]
        if not any(str(kind).endswith("ForObjectDetection") for kind in kinds):
            raise ValueError(f"it is a {kinds[0]}, which does not detect objects")
        if not (folder / CONFIG_FILES[1]).is_file():
            raise ValueError(f"it has no {CONFIG_FILES[1]}")
        return folder, NetworkConfig.parse(settings)

    def _config_folder(self) -> Path:
        """Where the configs of a model on disk lie. Hubs keep ONNX files in a subfolder `onnx`."""
        if self.is_folder:
            return self._path
        folder = self._path.parent
        is_below = folder.name == "onnx" and not (folder / CONFIG_FILES[0]).is_file()
        return folder.parent if is_below else folder

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn any library's failure to read the model into an InputError."""
        try:
            yield
        except (VadError, MemoryError):
            raise
        except Exception as error:
            cause = f"not a usable detection model: {first_line(error)}"
            raise InputError(f"objects.model: {self.model}: {cause}") from error
