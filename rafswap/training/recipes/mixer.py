"""Train the band mixer: each bit of the source's pixels that it lets through must pay for itself in likeness."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from rafswap.analysis.appearance import appearance_of
from rafswap.analysis.face import Face
from rafswap.geometry.expression import expression_of
from rafswap.geometry.uv import zones
from rafswap.imaging.arrays import Array, planes, to_pixels, to_tensor
from rafswap.imaging.colour import from_log
from rafswap.imaging.filters import smoothstep
from rafswap.networks.mixer import BandMixer, Mix
from rafswap.runtime import channels_last
from rafswap.swap.guide import GuideModel, simple_guide
from rafswap.swap.mixing import mixer_inputs
from rafswap.training.data.people import People
from rafswap.training.losses import image as losses
from rafswap.training.losses.discriminator import FaceDiscriminator, Judged
from rafswap.training.losses.recogniser import Recogniser, recogniser_crop
from rafswap.training.muon import muon_groups
from rafswap.training.recipe import Batch, MuonRecipe, export_named, stacked
from rafswap.training.synthesis.strays import strays

INPUTS = ("change", "alpha", "difference", "context", "measures")
WEIGHTS = {
    "identity": 10,
    "not_target": 1,
    "realism": 0.12,
    "discriminator": 1,
    "change": 20,
    "asymmetry": 100,
    "lines": 300,
    "painted": 100,
    "light": 0.06,
    "restraint": 5,
    "strays": 400,
}


def mismatch(source: Face, target: Face, size: int) -> Array:
    """A UV map of how little the source's lines suit the target: 0 in one pose and expression, and 1 far from it.

    A recogniser likes them all the same, since it compares the result with this very photo.
    """
    has, wants, zone = expression_of(source.mesh), expression_of(target.mesh), zones(size)
    gap = np.hypot(max(abs(has.yaw) - abs(wants.yaw), 0), has.pitch - wants.pitch)
    pose, smile = (max(gap - 0.2, 0) / 0.25) ** 2, (max(has.smile - wants.smile - 0.02, 0) / 0.03) ** 2
    cheeks = smoothstep(zone.x, 0.17, 0.25) * smoothstep(zone.y, -0.15, 0) * (1 - zone.lips)
    rim = smoothstep(np.hypot(zone.x / 0.75, zone.y / 0.9), 0.75, 1)  # where hair and collars leave their edges
    return (pose + smile * cheeks + 0.6 * rim) * (1 - 0.85 * zone.eyes)  # half a brow of each is worse than either


class MixerRecipe(MuonRecipe):
    model: BandMixer
    auxiliary: FaceDiscriminator
    learning_rate, smallest_batch = 2e-3, 1

    def __init__(self, people: People, guide_model: GuideModel, recogniser: Recogniser) -> None:
        self.people, self.guide_model, self.model, self.recogniser = people, guide_model, guide_model.mixer, recogniser
        self.odds = people.faces.corpus.odds(turned=8, labelled=2)
        self.auxiliary = FaceDiscriminator()
        for network in (self.model, self.auxiliary, recogniser, guide_model.appearance):
            channels_last(network)

    def groups(self) -> list[dict[str, Any]]:
        own = muon_groups(self.model.unet.inner_parameters(), self.model.parameters())
        return own + self.auxiliary.groups(self.learning_rate)

    def preload(self, workers: int) -> None:
        self.people.preload(workers)

    def example(self, rng: Generator) -> Batch:
        people, model = self.people, self.guide_model
        indices = [people.faces.choose_evenly(rng, self.odds) for _ in range(2)]
        source, target = people.seen(rng, indices[0], relit=0.25), people.seen(rng, indices[1], relit=0.06)
        guide, _, jaw, shape = swap = simple_guide(source, target, model)
        inputs = mixer_inputs(swap, [appearance_of(model.appearance, source)], appearance_of(model.appearance, target))
        size, stray = len(target.pixels), strays(rng, self.model.config["size"])
        return inputs | {
            "source": to_tensor(source.pixels),
            "target": to_tensor(jaw.face.pixels),
            "face": planes(guide.face),
            "base": planes(guide.base),
            "mismatch": planes(mismatch(source, target, self.model.config["size"])),
            "stray_change": inputs["alpha"] * planes(stray.pixels),
            "stray_difference": planes(stray.appearance),
            "allowed": planes(guide.allowed),
            "support": planes(guide.support),
            "uv": planes(*guide.uv),
            "crop": torch.tensor(recogniser_crop(shape + rng.normal(0, 0.008 * size, shape.shape), size)),
            "wanted": people.identity(indices[0]),
            "unwanted": people.identity(indices[1]),
        }

    def batch(self, rngs: list[Generator]) -> Batch:
        return stacked(map(self.example, rngs))

    def run(self, batch: Batch) -> tuple[Mix, Tensor]:
        mix = self.model(*(batch[name] for name in INPUTS))
        change, _ = mix.in_crop(batch["face"] - batch["base"], batch["uv"])
        face = from_log(batch["base"] + batch["allowed"] * change).clamp(-1, 1)
        return mix, torch.lerp(batch["target"], face, batch["support"])

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The real face is the bent target, since the mixer has no say in the shape."""
        (mix, blended), where, support = self.run(batch), batch["context"][:, 3:4], batch["support"]
        real = torch.lerp(batch["target"], from_log(batch["base"]), support)
        made = Judged(blended, batch["crop"], batch["uv"])
        identity, realism, judging = self.auxiliary.judge(self.recogniser, made, made._replace(faces=real), support)
        marked = self.model(*(batch[name] + batch.get(f"stray_{name}", 0) for name in INPUTS))
        unforeseen = mix.change - 0.5 * batch["difference"]
        terms = losses.likeness(identity, batch["wanted"], batch["unwanted"]) | {
            "realism": realism,
            "discriminator": judging,
            "change": losses.weighted(unforeseen.square(), where),
            "lines": losses.weighted(losses.edges(unforeseen).square() * batch["mismatch"], where),
            "asymmetry": losses.weighted((mix.change - mix.change.flip(3)).square() / 4, where),
            "strays": losses.weighted((marked.change - mix.change.detach()).square(), where),
            "painted": losses.weighted(mix.painted.square(), where),
            "light": losses.light(blended, batch["target"], batch["support"]),
            "restraint": losses.edges(F.avg_pool2d(mix.gains.flatten(1, 2), 2)).square().mean(),
        }
        return {name: weight * terms[name] for name, weight in WEIGHTS.items()}

    def sheet(self, batch: Batch) -> list[list[Array]]:
        """Rows of source, target, all of the source's pixels, the mix, and the source's gains in three bands."""
        mix, blended = self.run(batch)
        unmixed = torch.lerp(batch["target"], from_log(batch["face"]), batch["support"])
        gains = F.interpolate(2 * mix.gains[:, :3, 0] - 1, blended.shape[-2:])
        return [list(to_pixels(row)) for row in (batch["source"], batch["target"], unmixed, blended, gains)]

    def export(self, folder: Path) -> None:
        export_named(self.model, folder / "mixer")
