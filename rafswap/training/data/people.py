"""The training portraits in flat light, who each one shows, and which of them show one person."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from rafswap.analysis.conditions import flattened
from rafswap.analysis.face import Face
from rafswap.imaging.arrays import Array, to_tensor
from rafswap.networks.analysis.conditions import ConditionEstimator
from rafswap.training.data.caches import Cache, preload
from rafswap.training.data.parsed import ParsedFaces
from rafswap.training.losses.recogniser import Recogniser, recogniser_crop
from rafswap.training.synthesis.lighting import in_other_conditions

SAME_PERSON = (0.55, 0.87)  # the recogniser's cosine. Above this, two photos are mostly of one sitting


class People:
    """It keeps a copy of the recogniser, which stays on the CPU."""

    def __init__(self, faces: ParsedFaces, estimator: ConditionEstimator, recogniser: Recogniser) -> None:
        self.faces, self.flatten, self.recogniser = faces, partial(flattened, estimator), deepcopy(recogniser)
        self.flat_face = Cache(lambda index: self.flatten(faces.face(index))[0])
        self.identity = Cache(self.recognise)

    def preload(self, workers: int) -> None:
        preload([self.faces.face, self.flat_face, self.identity], len(self.faces.corpus.paths), workers)

    @torch.no_grad()
    def recognise(self, index: int) -> Tensor:
        both = [self.faces.face(index), self.faces.face(index).mirrored()]
        pixels = to_tensor(np.stack([face.pixels for face in both]))
        crops = torch.tensor(np.stack([recogniser_crop(face.mesh, self.faces.size) for face in both]))
        return F.normalize(self.recogniser(pixels, crops).sum(0), dim=0)

    def seen(self, rng: Generator, index: int, relit: float) -> Face:
        """A portrait as the estimator flattens it, perhaps mirrored. With the probability `relit` it is relit first."""
        if rng.random() < relit:
            face = self.faces.face(index)
            face, _ = self.flatten(replace(face, pixels=in_other_conditions(rng, face, [face.pixels])[0]))
        else:
            face = self.flat_face(index)
        return face.mirrored() if rng.random() < 0.5 else face

    def other_photos(self) -> dict[int, Array]:
        """For each portrait whose person recurs, that person's other ones.

        Only those with labelled parts count. Generated faces resemble each other without being anyone.
        """
        real = np.flatnonzero(self.faces.corpus.parsed)
        identities = torch.zeros(len(real), len(self.identity(0)))
        for row, index in enumerate(tqdm(real.tolist(), unit="face", disable=None)):
            identities[row] = self.identity(index)
        cosines = (identities @ identities.T).numpy()
        same = (cosines > SAME_PERSON[0]) & (cosines < SAME_PERSON[1])
        return {int(index): real[row] for index, row in zip(real, same, strict=True) if row.any()}
