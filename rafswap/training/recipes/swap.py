"""Train `lite` to correct the guide: all of its parts together, but for an encoder that is a recogniser."""

from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.conditions import flattened
from rafswap.analysis.face import Face
from rafswap.geometry.crop import resample, translation
from rafswap.geometry.mesh import MOUTH, polygon_mask
from rafswap.hub.folders import INDEX, add_to_index
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.imaging.colour import from_log
from rafswap.networks.analysis.conditions import ConditionEstimator
from rafswap.networks.rafswap.network import GuideMaps, SwapNetwork, SwapOutput
from rafswap.networks.rafswap.retouch import flow_from
from rafswap.networks.rafswap.stylegan2 import Equalised
from rafswap.runtime import channels_last
from rafswap.swap.config import SwapConfig
from rafswap.swap.inputs import face_inputs, guide_maps
from rafswap.swap.priors import Priors
from rafswap.training.data.corpus import Corpus
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.losses import image as losses
from rafswap.training.losses.discriminator import FrozenLandmarker, ProjectedDiscriminator, pose_and_expression_errors
from rafswap.training.losses.recogniser import Recogniser, recogniser_crop
from rafswap.training.recipe import Batch, Recipe, export_half, stacked
from rafswap.training.synthesis.lighting import in_other_conditions
from rafswap.training.synthesis.pairs import reconstruction_pair, true_swap

INPUTS = ("source", "target", "source_regions", "target_regions")
GUIDE = [f"guide_{name}" for name in GuideMaps._fields]
WEIGHTS = {
    "ground_truth": 7,
    "teeth": 8,
    "detail": 12,
    "identity": 34,
    "not_target": 24,
    "light": 0.5,
    "pose": 30,
    "expression": 1800,
    "realism": 1,
    "discriminator": 1,
    "ghosts": 15,
    "mask_area": 0.16,  # change only what gains by it
    "restraint": 2,
    "embedding_gap": 3,
    "residual_penalty": 5,
}


def true_swaps(batch_size: int) -> int:
    return min(round(3 / 4 * batch_size), batch_size - 1)


def guide_in(batch: Batch) -> GuideMaps:
    return GuideMaps(*(batch[name] for name in GUIDE))


def follow(images: Tensor, flow: Tensor) -> Tensor:
    """As `geometry.warp.warp`, with gradients."""
    steps = (torch.arange(images.shape[-1], device=flow.device) + 0.5) / images.shape[-1]
    grid = flow.permute(0, 2, 3, 1) + torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    return F.grid_sample(images, 2 * grid - 1, "bicubic", "border", align_corners=False)


class SwapRecipe(Recipe):
    model: SwapNetwork
    learning_rate = 1e-3

    def __init__(
        self,
        corpus: Corpus,
        model: SwapNetwork,
        analyzer: FaceAnalyzer,
        recogniser: Recogniser,
        estimator: ConditionEstimator,
        priors: Priors,
        config: SwapConfig,
    ) -> None:
        self.model, self.recogniser, self.guide_model = model, recogniser, (priors, config)
        self.landmarker = FrozenLandmarker(analyzer.landmarker)
        self.auxiliary = ProjectedDiscriminator(analyzer.landmarker.config["width"])
        self.source_odds, self.target_odds = corpus.odds(turned=0), corpus.odds(turned=10)
        for network in (model, recogniser, self.landmarker, self.auxiliary):
            channels_last(network)
        self.faces, self.flatten = ParsedFaces(corpus, analyzer, model.size), partial(flattened, estimator)
        self.flat_face = lru_cache(20_000)(lambda index: self.flatten(self.faces.face(index))[0])
        self.identity = lru_cache(20_000)(partial(self.recognise, deepcopy(recogniser)))  # a copy that stays on the CPU

    def groups(self) -> list[dict[str, Any]]:
        """An equalised weight is stored some twenty times as large as it acts, and needs steps to match."""
        large = [layer.weight for layer in self.model.modules() if isinstance(layer, Equalised)]
        rest = [p for p in self.model.parameters() if p.requires_grad and not any(p is weight for weight in large)]
        return [
            {"params": rest, "lr": self.learning_rate},
            {"params": large, "lr": 15 * self.learning_rate, "weight_decay": 0},
            {"params": list(self.auxiliary.parameters()), "lr": self.learning_rate, "betas": (0.5, 0.99)},
        ]

    @torch.no_grad()
    def recognise(self, recogniser: Recogniser, index: int) -> Tensor:
        both = [self.faces.face(index), self.faces.face(index).mirrored()]
        pixels = to_tensor(np.stack([face.pixels for face in both]))
        crops = torch.tensor(np.stack([recogniser_crop(face.mesh, self.model.size) for face in both]))
        return F.normalize(recogniser(pixels, crops).sum(0), dim=0)

    def draw(self, rng: Generator, odds: Array) -> tuple[Face, Tensor]:
        """A face in flat light, as far as the estimator gets it there, and its identity."""
        face = self.flat_face(index := self.faces.choose_evenly(rng, odds))
        if rng.random() < 0.2:
            face = self.faces.face(index)
            face, _ = self.flatten(replace(face, pixels=in_other_conditions(rng, face, [face.pixels])[0]))
        return face.mirrored() if rng.random() < 0.5 else face, self.identity(index)

    def example(self, rng: Generator, reconstruction: bool) -> Batch:
        (source, wanted), (target, unwanted) = self.draw(rng, self.source_odds), self.draw(rng, self.target_odds)
        make = (
            partial(reconstruction_pair, rng, target, source) if reconstruction else partial(true_swap, source, target)
        )
        pair, size = make(*self.guide_model), self.model.size
        shift = translation(*rng.uniform(-0.5, 0.5, 2))  # or the discriminator would tell a swap by its resampling
        inputs = dict(zip(GUIDE, guide_maps(pair.guide), strict=True))
        for role, face in (("source", pair.source.resized(size)), ("target", pair.target.resized(size))):
            inputs[role], inputs[f"{role}_regions"] = face_inputs(face.pixels, face.parts)
        return inputs | {
            "ground_truth": to_tensor(pair.ground_truth),
            "real": to_tensor(resample(target.pixels, shift, (size, size), cv2.INTER_CUBIC)),
            "crop": torch.tensor(recogniser_crop(pair.shape + rng.normal(0, 0.006 * size, pair.shape.shape), size)),
            "mouth": planes(polygon_mask(pair.shape, size, MOUTH)),
            "wanted": wanted,
            "unwanted": unwanted,
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        """True swaps first, then the pairs that have a ground truth."""
        return stacked(
            self.example(rng, reconstruction=index >= true_swaps(len(rngs))) for index, rng in enumerate(rngs)
        )

    def run(self, batch: Batch) -> tuple[SwapOutput, Tensor]:
        if not next(self.model.encoder.parameters()).requires_grad:
            self.model.encoder.eval()  # its batch norms are frozen too
        faces = (batch[name].contiguous(memory_format=torch.channels_last) for name in INPUTS)
        output = self.model(*faces, guide_in(batch))
        output = output._replace(raw=follow(output.raw, flow_from(output.maps, batch["guide_support"])))
        return output, torch.lerp(batch["target"], output.raw, output.mask)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        output, blended = self.run(batch)
        count = true_swaps(len(blended))
        swaps, reconstructions = slice(count), slice(count, None)
        guide, support = guide_in(batch), batch["guide_support"]
        known = support * (0.3 + 0.7 * guide.alpha)  # where the source has a hole, the ground truth cannot be known
        identity = self.recogniser(blended[swaps], batch["crop"][swaps]).float()
        wanted, unwanted = batch["wanted"][swaps], batch["unwanted"][swaps]
        (meshes, made), (real_meshes, real) = self.landmarker(blended[swaps]), self.landmarker(batch["real"][swaps])
        terms = {
            "ground_truth": losses.pyramid(
                blended[reconstructions], batch["ground_truth"][reconstructions], known[reconstructions]
            ),
            "teeth": losses.mean_colour(output.raw, from_log(guide.base), batch["mouth"]),
            "detail": losses.detail(blended, batch["ground_truth"], support),
            "identity": (1 - (identity * wanted).sum(1)).mean(),
            "not_target": F.relu(((identity - wanted) * unwanted).sum(1)).mean(),
            "light": losses.light(blended[swaps], batch["target"][swaps], support[swaps]),
            "ghosts": losses.ghosts(output.raw, batch["target"], output.mask, support, batch["target_regions"]),
            "mask_area": output.mask.sum() / support.sum().clamp_min(1),
            "restraint": losses.restraint(output.maps[swaps]),
        }
        terms["embedding_gap"], terms["residual_penalty"] = losses.identity_residuals(
            output.residuals, identity.detach(), wanted, support
        )
        pose, expression = pose_and_expression_errors(meshes, real_meshes)
        terms["pose"], terms["expression"] = pose.mean(), expression.square().mean()  # a slight change is not seen
        terms["realism"], terms["discriminator"] = self.auxiliary(made, real, support[swaps])
        return {name: weight * terms[name] for name, weight in WEIGHTS.items()}

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of source, target, the guide alone, the result, the ground truth and the mask."""
        output, blended = self.run(batch)
        guided = guide_in(batch).over(batch["target"])
        rows = (
            batch["source"],
            batch["target"],
            guided,
            blended,
            batch["ground_truth"],
            2 * output.mask.expand_as(blended) - 1,
        )
        return [list(to_pixels(row)) for row in rows]

    def export(self, folder: Path) -> None:
        for name, part in self.model.named_children():
            export_half(part, folder / name)
        self.guide_model[0].save_pretrained(folder / "priors")  # the network has learned to correct their guide
        if (folder / INDEX).is_file():
            add_to_index(folder, "priors", Priors)
