"""Square crops of the portraits, all with a parse: their own labels, or else the parser's."""

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.analysis.analyzer import FaceAnalyzer
from rafswap.analysis.face import Face
from rafswap.analysis.landmarks import cut_out, predict_landmarks
from rafswap.analysis.parts import Part
from rafswap.geometry.crop import CropTransform, face_transform
from rafswap.imaging.arrays import Array
from rafswap.imaging.filters import smoothstep
from rafswap.training.data.caches import Cache
from rafswap.training.data.corpus import Corpus


def parsed_crop(analyzer: FaceAnalyzer, portrait: Face, transform: CropTransform, size: int) -> Face:
    """A crop with the portrait's own mesh, and the parser's parts."""
    scores = predict_landmarks(analyzer.landmarker, portrait.pixels, transform)[1]
    return cut_out(portrait.pixels, transform, portrait.mesh, scores, size, analyzer.config)


class ParsedFaces:
    def __init__(self, corpus: Corpus, analyzer: FaceAnalyzer, size: int, zoom: float = 1.2) -> None:
        self.corpus, self.analyzer, self.size, self.zoom = corpus, analyzer, size, zoom
        self.face = Cache(self.read)

    def read(self, index: int) -> Face:
        portrait, large = self.corpus[index], 2 * self.size
        transform = face_transform(portrait.mesh, self.zoom)
        if self.corpus.parsed[index]:
            return portrait.crop(transform, large).resized(self.size)
        return parsed_crop(self.analyzer, portrait, transform, large).resized(self.size)

    def choose_evenly(self, rng: Generator, odds: Array) -> int:
        """Most portraits are light-skinned, so the darkest are made three times as likely."""
        while True:
            face = self.face(index := int(rng.choice(len(odds), p=odds)))
            tone = np.mean(cv2.mean(face.pixels, (face.parts == Part.SKIN).view(np.uint8))[:3])
            if 3 * rng.random() < 1 + 2 * smoothstep(float(tone), 150, 100):
                return index

    def draw(self, rng: Generator, odds: Array) -> Face:
        face = self.face(int(rng.choice(len(odds), p=odds)))
        return face.mirrored() if rng.random() < 0.5 else face
