"""Square crops of the portraits, all with a parse: their own labels, or else the reader's."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from rafswap.arrays import Array
from rafswap.faces.align import face_frame
from rafswap.faces.analyse import cut_out, look
from rafswap.faces.face import Face
from rafswap.faces.filters import ramp
from rafswap.faces.parts import Part
from rafswap.networks.reader import FaceReader
from rafswap.training.data import Corpus


class ParsedFaces:
    def __init__(self, corpus: Corpus, reader: FaceReader, size: int, zoom: float = 1.2) -> None:
        self.corpus, self.reader, self.size, self.zoom = corpus, reader, size, zoom
        self.face = lru_cache(maxsize=20_000)(self.read)

    def read(self, index: int) -> Face:
        portrait, large = self.corpus[index], 2 * self.size
        frame = face_frame(portrait.mesh, self.zoom)
        if self.corpus.parsed[index]:
            return portrait.crop(frame, large).resized(self.size)
        scores = look(self.reader, portrait.pixels, frame)[1]
        return cut_out(portrait.pixels, frame, portrait.mesh, scores, large).resized(self.size)

    def choose_evenly(self, rng: Generator, odds: Array) -> int:
        """Most portraits are light-skinned, so the darkest are made three times as likely."""
        while True:
            face = self.face(index := int(rng.choice(len(odds), p=odds)))
            tone = np.mean(cv2.mean(face.pixels, (face.parts == Part.SKIN).view(np.uint8))[:3])
            if 3 * rng.random() < 1 + 2 * ramp(float(tone), 150, 100):
                return index

    def draw(self, rng: Generator, odds: Array) -> Face:
        face = self.face(int(rng.choice(len(odds), p=odds)))
        return face.mirrored() if rng.random() < 0.5 else face
