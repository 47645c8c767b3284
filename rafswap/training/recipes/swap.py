"""Train `lite` to correct the guide: all of its parts together, but for an encoder that is a recogniser."""

from pathlib import Path
from typing import Any

import cv2
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.geometry.crop import resample, translation
from rafswap.geometry.mesh import LIPS, MOUTH, polygon_mask
from rafswap.geometry.uv import from_uv
from rafswap.hub.folders import INDEX, add_to_index
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.imaging.colour import from_log
from rafswap.networks.rafswap.network import GuideMaps, SwapNetwork, SwapOutput
from rafswap.networks.rafswap.stylegan2 import Equalised
from rafswap.runtime import channels_last
from rafswap.swap.guide import GuideModel
from rafswap.swap.inputs import face_inputs, guide_maps
from rafswap.swap.mixing import simple_swap
from rafswap.swap.priors import Priors
from rafswap.training.data.people import People
from rafswap.training.losses import image as losses
from rafswap.training.losses.discriminator import (
    FrozenLandmarker,
    Judged,
    SwapDiscriminator,
    pose_and_expression_errors,
)
from rafswap.training.losses.recogniser import Recogniser, recogniser_crop, softened
from rafswap.training.recipe import Batch, MuonRecipe, export_half, stacked

INPUTS = ("source", "target", "source_regions", "target_regions")
GUIDE = [f"guide_{name}" for name in GuideMaps._fields]
FINE_TUNING_RATE = 5e-5  # for trained weights and a few pictures, with discriminators that start anew
DISCRIMINATOR_RATE = 8e-4
WEIGHTS = {
    "change": 6,
    "teeth": 8,
    "lips": 14,
    "detail": 12,
    "identity": 72,
    "encoder_identity": 30,
    "not_target": 46,
    "light": 2,
    "pose": 30,
    "expression": 3800,
    "realism": 0.7,
    "discriminator": 1,
    "face_realism": 0.5,
    "face_discriminator": 1,
    "ghosts": 15,
    "mask_area": 0.16,  # change only what gains by it
    "restraint": 2,
    "embedding_gap": 3,
    "residual_penalty": 6,
}


def guide_in(batch: Batch) -> GuideMaps:
    return GuideMaps(*(batch[name] for name in GUIDE))


def follow(images: Tensor, flow: Tensor) -> Tensor:
    """As `geometry.warp.warp`, with gradients."""
    steps = (torch.arange(images.shape[-1], device=flow.device) + 0.5) / images.shape[-1]
    grid = flow.permute(0, 2, 3, 1) + torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)
    return F.grid_sample(images, 2 * grid - 1, "bicubic", "border", align_corners=False)


class SwapRecipe(MuonRecipe):
    model: SwapNetwork
    auxiliary: SwapDiscriminator
    learning_rate, averaged_steps = 8e-4, 200

    def __init__(self, people: People, model: SwapNetwork, guide_model: GuideModel, recogniser: Recogniser) -> None:
        self.people, self.model, self.guide_model, self.recogniser = people, model, guide_model, recogniser
        corpus, landmarker = people.faces.corpus, people.faces.analyzer.landmarker
        self.landmarker, self.auxiliary = FrozenLandmarker(landmarker), SwapDiscriminator(landmarker.config["width"])
        self.source_odds, self.target_odds = corpus.odds(turned=2, labelled=2), corpus.odds(turned=10, labelled=2)
        for network in (model, recogniser, self.landmarker, self.auxiliary, guide_model.appearance, guide_model.mixer):
            channels_last(network)

    def groups(self) -> list[dict[str, Any]]:
        """An equalised weight is stored some twenty times as large as it acts, and needs steps to match."""
        large = [layer.weight for layer in self.model.modules() if isinstance(layer, Equalised)]
        rest = [p for p in self.model.parameters() if p.requires_grad and not any(p is weight for weight in large)]
        return [
            {"params": rest, "lr": self.learning_rate},
            {"params": large, "lr": 15 * self.learning_rate, "weight_decay": 0},
            {"params": list(self.auxiliary.heads.parameters()), "lr": DISCRIMINATOR_RATE, "betas": (0.5, 0.99)},
            *self.auxiliary.faces.groups(2.5 * DISCRIMINATOR_RATE),
        ]

    def preload(self, workers: int) -> None:
        self.people.preload(workers)

    def example(self, rng: Generator) -> Batch:
        indices = [self.people.faces.choose_evenly(rng, odds) for odds in (self.source_odds, self.target_odds)]
        (source, target), size = (self.people.seen(rng, index, relit=0.08) for index in indices), self.model.size
        guide, _, jaw, shape = simple_swap(source, target, self.guide_model)
        real = target.pixels
        for shift in rng.uniform(-0.5, 0.5, (2, 2)):  # or a discriminator would tell a swap by its two resamplings
            real = resample(real, translation(*shift), (size, size), cv2.INTER_CUBIC)
        inputs = dict(zip(GUIDE, guide_maps(guide), strict=True))
        for role, face in (("source", source), ("target", jaw.face)):
            inputs[role], inputs[f"{role}_regions"] = face_inputs(face.pixels, face.parts)
        for name, mesh in (("crop", shape), ("real_crop", target.mesh)):
            crop = recogniser_crop(mesh + rng.normal(0, 0.01 * size, mesh.shape), size)
            crop[:, 0] *= rng.choice([-1, 1])  # a likeness that holds in a mirror is less often for this judge alone
            inputs[name] = torch.tensor(crop)
        return inputs | {
            "real": to_tensor(real),
            "real_uv": planes(*from_uv(target.mesh, size)),
            "mouth": planes(polygon_mask(shape, size, MOUTH)),
            "lips": planes(polygon_mask(shape, size, LIPS)),
            "wanted": self.people.identity(indices[0]),
            "unwanted": self.people.identity(indices[1]),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> tuple[SwapOutput, Tensor]:
        if not next(self.model.encoder.parameters()).requires_grad:
            self.model.encoder.eval()  # its batch norms are frozen too
        faces = (batch[name].contiguous(memory_format=torch.channels_last) for name in INPUTS)
        output = self.model(*faces, guide_in(batch))
        output = output._replace(raw=follow(output.raw, self.model.flow(output, guide_in(batch))))
        return output, torch.lerp(batch["target"], output.raw, output.mask)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        output, blended = self.run(batch)
        guide, support, target, wanted = guide_in(batch), batch["guide_support"], batch["target"], batch["wanted"]
        identity, fooling, judging = self.auxiliary.faces.judge(
            self.recogniser,
            Judged(blended, batch["crop"], guide.uv),
            Judged(batch["real"], batch["real_crop"], batch["real_uv"]),
            support,
        )
        (meshes, made), (real_meshes, real) = self.landmarker(blended), self.landmarker(batch["real"])
        terms = losses.likeness(identity, wanted, batch["unwanted"]) | {
            "change": losses.pyramid(blended, target, support),
            "teeth": losses.mean_colour(output.raw, from_log(guide.base), batch["mouth"]),
            "lips": losses.mean_colour(output.raw, from_log(guide.base), batch["lips"] - batch["mouth"]),
            "detail": losses.detail(blended, batch["real"], support),
            "light": losses.light(blended, target, support),
            "ghosts": losses.ghosts(output.raw, target, output.mask, support, batch["target_regions"]),
            "mask_area": output.mask.sum() / support.sum().clamp_min(1),
            "restraint": losses.restraint(output.maps),
        }
        terms["encoder_identity"] = self.encoder_identity(blended, batch["source"])
        terms["embedding_gap"], terms["residual_penalty"] = losses.identity_residuals(
            output.residuals, identity.detach(), wanted, support
        )
        pose, expression = pose_and_expression_errors(meshes, real_meshes)
        terms["pose"], terms["expression"] = pose.mean(), expression.square().mean()  # a slight change is not seen
        terms["realism"], terms["discriminator"] = self.auxiliary(made, real, [support] * len(made))
        terms["face_realism"], terms["face_discriminator"] = fooling, judging
        return {name: weight * terms[name] for name, weight in WEIGHTS.items()}

    def encoder_identity(self, blended: Tensor, source: Tensor) -> Tensor:
        """An encoder that is a recogniser is a second judge. What pleases two is more often a true likeness."""
        if next(self.model.encoder.parameters()).requires_grad:
            return blended.new_zeros(())
        ours, theirs = (self.model.features(softened(faces))[-1].float().mean((2, 3)) for faces in (blended, source))
        return (1 - F.cosine_similarity(ours, theirs)).mean()

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of source, target, the guide alone, the result and the mask."""
        output, blended = self.run(batch)
        guided = guide_in(batch).over(batch["target"])
        rows = (
            batch["source"],
            batch["target"],
            guided,
            blended,
            2 * output.mask.expand_as(blended) - 1,
        )
        return [list(to_pixels(row)) for row in rows]

    def export(self, folder: Path) -> None:
        for name, part in self.model.named_children():
            export_half(part, folder / name)
        self.guide_model.priors.save_pretrained(folder / "priors")  # the network has learned to correct their guide
        if (folder / INDEX).is_file():
            add_to_index(folder, "priors", Priors)
