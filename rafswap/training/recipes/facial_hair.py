"""Distil SigLIP's zero-shot verdict on facial hair into a tiny network."""

from collections.abc import Callable
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from rafswap.analysis.appearance import appearance_inputs
from rafswap.analysis.face import Face
from rafswap.analysis.facial_hair import facial_hair
from rafswap.errors import TrainingError
from rafswap.geometry.crop import CropTransform, face_transform
from rafswap.hub.folders import BUNDLED
from rafswap.hub.parts import load_part
from rafswap.hub.remote import HUB_ERRORS
from rafswap.imaging.arrays import Array, to_pixels, to_tensor
from rafswap.networks.analysis.facial_hair import FacialHairClassifier
from rafswap.runtime import in_bfloat16
from rafswap.training.data.people import People
from rafswap.training.muon import muon_groups
from rafswap.training.recipe import Batch, MuonRecipe, export_named, stacked

TEACHER, TEACHER_SIZE = "google/siglip-base-patch16-224", 160
HAIRY = [
    "a bearded man",
    "a man with a full beard",
    "a man with a goatee",
    "a man with facial hair",
    "a beard",
    "a man with a moustache",
    "a man with a mustache",
]
BARE = ["a clean shaven man", "a portrait of a man", "a portrait of a woman", "smooth skin", "a clean shaven face"]
EVEN_ODDS = 0.028  # a face's cosine to the first prompts less that to the second, between stubble and a beard
MOST_PORTRAITS = 2400  # that the teacher is asked about


class SigLIP:
    def __init__(self) -> None:
        try:
            from tokenizers import Tokenizer
            from transformers import SiglipModel

            self.model = SiglipModel.from_pretrained(TEACHER).eval()
            tokenizer = Tokenizer.from_file(hf_hub_download(TEACHER, "tokenizer.json"))
        except (ImportError, *HUB_ERRORS) as error:
            raise TrainingError(f"Could not get {TEACHER}. It needs transformers, and a connection.") from error
        tokenizer.enable_padding(pad_id=1, length=64)
        with torch.inference_mode():
            tokens = torch.tensor([one.ids for one in tokenizer.encode_batch(HAIRY + BARE)])
            hairy, bare = F.normalize(self.model.text_model(tokens).pooler_output).split([len(HAIRY), len(BARE)])
        self.direction = hairy.mean(0) - bare.mean(0)
        self.model.requires_grad_(False)

    def __call__(self, faces: list[Face]) -> Tensor:
        """The probabilities. It is shown the mouth and chin alone, since it would otherwise judge the whole person."""
        wholes = [face_transform(face.mesh) for face in faces]
        lower = [CropTransform(whole.centre + 0.55 * whole.down, 0.42 * whole.axis) for whole in wholes]
        crops = np.stack([crop.crop(face.pixels, TEACHER_SIZE) for crop, face in zip(lower, faces, strict=True)])
        with in_bfloat16(pixels := to_tensor(crops)):
            features = self.model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
        return (150 * (F.normalize(features.float()) @ self.direction - EVEN_ODDS)).sigmoid()


class FacialHairRecipe(MuonRecipe):
    model: FacialHairClassifier
    learning_rate, weight_decay, averaged_steps = 3e-3, 0.1, 100

    def __init__(self, people: People, model: FacialHairClassifier, teacher: Callable[[list[Face]], Tensor]) -> None:
        """The teacher is slow, so the bundled classifier picks its portraits. All others count as bare."""
        self.people, self.model, corpus = people, model, people.faces.corpus
        bundled, indices = load_part(FacialHairClassifier, BUNDLED / "facial_hair"), range(len(corpus.paths))
        likely = [facial_hair(bundled, people.flat_face(index)) for index in tqdm(indices, unit="face", disable=None)]
        asked = np.argsort(likely)[-MOST_PORTRAITS:].tolist()
        self.labels, self.odds = torch.zeros(len(indices)), np.full(len(indices), 0.04)
        for some in tqdm(list(batched(asked, 16)), unit="batch", disable=None):
            self.labels[list(some)] = teacher([corpus[index] for index in some])
        self.odds[asked] = 0.25 + self.labels[asked].numpy()  # few portraits have any
        self.odds /= self.odds.sum()

    def groups(self) -> list[dict[str, Any]]:
        return muon_groups(self.model.features[1:].parameters(), self.model.parameters())

    def example(self, rng: Generator) -> Batch:
        index = self.people.faces.choose_evenly(rng, self.odds)
        maps = appearance_inputs(self.people.seen(rng, index, relit=0.15), self.model.config["size"])["maps"]
        maps = maps.roll(rng.integers(-2, 3, 2).tolist(), (1, 2))
        maps[:3] *= rng.uniform(0.8, 1.25)
        return {"maps": maps, "label": self.labels[index]}

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"label": F.binary_cross_entropy_with_logits(self.model(batch["maps"]), batch["label"])}

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """The faces from the barest to the hairiest, as the classifier orders them and as the teacher does."""
        return [
            list(to_pixels(1.5 * batch["maps"][x.argsort(), :3])) for x in (self.model(batch["maps"]), batch["label"])
        ]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "facial_hair")
