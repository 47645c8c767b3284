"""Load, move, describe and save a pipeline, with the habits of Hugging Face's `PreTrainedModel`."""

import hashlib
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Self

import torch
from diffusers import ModelMixin
from diffusers.configuration_utils import FrozenDict
from torch import nn

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.errors import OptionError
from rafswap.hub import folders
from rafswap.hub.parts import load_analyzer, load_part, load_shared, save_model
from rafswap.hub.remote import find_folder, upload
from rafswap.hub.thresholds import Thresholds, read_thresholds
from rafswap.runtime import channels_last, choose_device, keep_freed_memory, running_on
from rafswap.swap.priors import Priors


class PretrainedModel[Network: nn.Module](ABC):
    NAME: ClassVar[str]  # in the model's index
    BUNDLED: ClassVar[Path]
    PARTS: ClassVar[Mapping[str, type[ModelMixin]]]  # the network's, by folder
    SECTION: ClassVar[str]  # of the thresholds

    def __init__(
        self,
        network: Network,
        analyzer: FaceAnalyzer,
        thresholds: Thresholds | None = None,
        card: bytes = b"",
        **helpers: ModelMixin,
    ) -> None:
        self.network, self.analyzer, self.card, self.helpers = network.eval(), analyzer, card, helpers
        self.thresholds = replace(thresholds or Thresholds(), analysis=analyzer.config)
        for helper in helpers.values():
            channels_last(helper.eval())
        keep_freed_memory()

    @staticmethod
    @abstractmethod
    def assemble(parts: dict[str, ModelMixin]) -> Network:
        """The network that its `PARTS` make, ready for inference."""

    def parts(self) -> dict[str, ModelMixin]:
        """Undo `assemble`."""
        return dict(self.network.named_children())

    @staticmethod
    def helpers_of(network: Network) -> dict[str, type[ModelMixin]]:
        """The parts that it uses besides its network and its analyzer, by folder. A model may borrow them."""
        return {}

    def all_parts(self) -> dict[str, ModelMixin]:
        return self.parts() | self.analyzer.parts() | self.helpers

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str] | None = None,
        *,
        subfolder: str | None = None,
        detector: str | Path | None = None,
        analyzer: FaceAnalyzer | None = None,
        device: str | torch.device | None = None,
        dtype: torch.dtype = torch.float32,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
    ) -> Self:
        """Load the bundled model, a folder, or a Hub id.

        `detector` is an SCRFD file or the name of an insightface pack, in place of the model's own. `analyzer` is
        another model's, which the two then share in place of this one's detector, landmarks and parsing.
        """
        if analyzer and detector:
            raise OptionError("An analyzer has its detector already. Give `analyzer` or `detector`.")
        device = choose_device(device)
        folder = find_folder(
            cls.BUNDLED if name is None else name,
            subfolder,
            revision=revision,
            token=token,
            cache_dir=cache_dir,
            local_files_only=local_files_only,
            force_download=force_download,
        )
        folders.check_index(folder, cls.NAME, cls.PARTS)
        thresholds, card = read_thresholds(folder), folder / folders.CARD
        network = cls.assemble({part: load_part(kind, folder / part) for part, kind in cls.PARTS.items()})
        return cls(
            network.requires_grad_(False),
            analyzer or load_analyzer(folder, thresholds.analysis, detector),
            thresholds,
            card.read_bytes() if card.is_file() else b"",
            **{name: load_shared(kind, folder, name) for name, kind in cls.helpers_of(network).items()},
        ).to(device, dtype)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def dtype(self) -> torch.dtype:
        """The precision of the method's own network. Face analysis does not follow it."""
        return next(self.network.parameters()).dtype

    def to(
        self, device: str | int | torch.device | torch.dtype | None = None, dtype: torch.dtype | None = None
    ) -> Self:
        """Move the model, change its precision, or both. It works in place, and returns the model."""
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        if dtype not in (None, torch.float32, torch.float16, torch.bfloat16, torch.float64):
            raise OptionError(f"The dtype is {dtype!r}. Give torch.float32, torch.float16 or torch.bfloat16.")
        chosen = self.device if device is None else choose_device(device)
        with running_on(chosen):
            nn.Module.to(self.network, chosen, dtype)
            for helper in self.helpers.values():
                nn.Module.to(helper, "cpu" if isinstance(helper, Priors) else chosen)
            if device is not None:
                self.analyzer.to(chosen)
        return self

    @property
    def config(self) -> FrozenDict:
        """Each part's config by its name, and the thresholds."""
        configs = {name: part.config for name, part in self.all_parts().items()}
        return FrozenDict(configs, thresholds=self.thresholds.for_method(self.SECTION))

    def __repr__(self) -> str:
        def line(name: str, part: ModelMixin) -> str:
            numbers = sum(x.numel() for x in part.state_dict().values())
            return f"  {name}: {type(part).__name__}, {numbers / 1e6:.2f} M weights\n"

        parts = "".join(line(*named) for named in self.all_parts().items())
        return f"{type(self).__name__}(\n  device={self.device}, dtype={self.dtype}\n{parts})"

    def fingerprint(self) -> str:
        """A hash of all in this model that decides a result: its weights, in their precision, and its configs."""
        digest = hashlib.sha256(self.analyzer.detector.onnx + repr(self.thresholds).encode())
        for part in self.all_parts().values():
            digest.update(repr(sorted(item for item in part.config.items() if item[0][0] != "_")).encode())
            for tensor in part.state_dict().values():
                digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        thresholds = self.thresholds.for_method(self.SECTION)
        with running_on(self.device):
            save_model(
                Path(folder).expanduser(), self.NAME, self.all_parts(), self.analyzer.detector, thresholds, self.card
            )

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, token: str | bool | None = None) -> str:
        """Upload the model, making its repository if need be, and return the commit's address."""
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return upload(Path(folder), repo_id, private, token)
