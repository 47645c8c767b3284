"""What the guide knows of faces in general, worked out from labelled portraits."""

import numpy as np
import torch
from scipy.linalg import eigh

from rafswap.analysis.landmarks import refine
from rafswap.geometry.expression import expression_of, frontal, retargeted_shape
from rafswap.geometry.mesh import fit, mean_face, twins
from rafswap.imaging.arrays import Array
from rafswap.networks.analysis.appearance import AppearanceEstimator
from rafswap.swap.priors import Priors
from rafswap.training.data.people import People

# A component of shape passes by this many times the share of its variance that lies between people, up to the limit.
# With 1 the error would be least, but the result would keep much of the target.
SHAPE_GAIN, MOST_SHAPE_GAIN = 1.6, 1.15


def following(effects: Array, meshes: Array) -> Array:
    """How each value of a face follows each of its mesh's `expression_of`, by least squares: values, measures."""
    causes = np.array([expression_of(mesh) for mesh in meshes], effects.dtype)
    return (np.linalg.pinv(causes - causes.mean(0)) @ (effects - effects.mean(0)).reshape(len(meshes), -1)).T


def fit_priors(meshes: Array) -> Priors:
    priors, shapes = Priors(), following(np.array([frontal(mesh) for mesh in meshes]), meshes)
    priors.shapes.copy_(torch.from_numpy(shapes).view_as(priors.shapes))
    return priors


def fit_shape_filter(model: AppearanceEstimator, people: People, others: dict[int, Array], priors: Priors) -> None:
    """Linear discriminant analysis of the changes that retargeting makes, within one person and between two.

    The meshes are the landmark network's own, since its errors are among what the filter should take out.
    """
    corpus, analyzer, count = people.faces.corpus, people.faces.analyzer, model.config["components"]
    meshes = {i: refine(analyzer.landmarker, corpus[i].pixels, corpus.meshes[i], analyzer.config).mesh for i in others}

    def changes(pairs: Array) -> Array:
        found = []
        for source, target in ((meshes[first], meshes[second]) for first, second in pairs.tolist()):
            scale, rotation, _ = fit(target, mean_face())
            change = scale * (retargeted_shape(source, target, priors.blendshapes) - target) @ rotation
            found += [change.ravel(), (change[twins()] * (-1, 1, 1)).ravel()]
        return np.array(found)

    same = np.array([(index, other) for index, photos in others.items() for other in photos if index < other])
    within, total = changes(same), changes(np.random.default_rng(0).choice(list(others), (len(same), 2)))
    basis = np.linalg.eigh(total.T @ total)[1][:, -count:]
    within, total = (np.cov(x @ basis, rowvar=False) + 1e-8 * np.eye(count) for x in (within, total))
    shares, directions = eigh(within, total)
    to_components, gains = basis @ directions, np.clip(SHAPE_GAIN * (1 - shares), 0, MOST_SHAPE_GAIN)
    lengths = np.linalg.norm(to_components, axis=0)  # of 1, which half precision holds well
    model.to_components.copy_(torch.from_numpy(to_components / lengths))
    model.from_components.copy_(torch.from_numpy(basis @ total @ directions * gains * lengths).T)
