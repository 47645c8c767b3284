"""Paint the demo's makeup references on its portraits, with the brushes that training uses."""

from pathlib import Path

import numpy as np
from PIL import Image

from rafswap import RAFSwap
from rafswap.geometry.uv import zones
from rafswap.imaging.filters import smoothstep
from rafswap.makeup.layers import Makeup, layer, over, wear
from rafswap.makeup.maps import MakeupMaps, make_placement, recolour_photo
from rafswap.makeup.shades import lid, pigment_of, shade_makeup
from rafswap.makeup.uv_map import to_uv
from rafswap.training.synthesis.cosmetics import eye_liner, lips_of

SIZE = 256
FOLDER = Path(__file__).parents[1] / "rafswap/demo/examples"
# The portrait; the shadow's inner and outer shade, and its coverage; the liner's seed; the blush; the lipstick.
LOOKS = {
    "red": ("a", "#b07850", "#5c3020", 0.55, 4, "#d8505c", "#a8121c"),
    "smoky": ("b", "#484048", "#1c1a20", 0.8, 7, "#b85860", "#661a2e"),
    "teal": ("b", "#28a098", "#106078", 0.75, 12, "#e06050", "#cc4034"),
    "violet": ("e", "#b060b8", "#583098", 0.7, 7, "#c83870", "#a01c60"),
}

model, zone = RAFSwap.from_pretrained(), zones(SIZE)
for name, (portrait, inner, outer, coverage, seed, blush, lipstick) in LOOKS.items():
    photo, transform, face = model.analyse(FOLDER / f"{portrait}.jpg")
    wash, outward = coverage * lid(zone, 0.16, 0.035), smoothstep(zone.x, 0.25, 0.48)
    shadow = layer(pigment_of(inner), wash * (1 - outward)) + layer(pigment_of(outer), wash * outward)
    powder, lips = over(shadow, shade_makeup(blush, "skin", SIZE).powder), shade_makeup(lipstick, "lips", SIZE).lipstick
    uv_map = to_uv(face, SIZE)
    worn = wear(Makeup(powder, eye_liner(np.random.default_rng(seed), zone), lips, brows=0.2), uv_map)
    makeup_maps = MakeupMaps(
        worn.powder + worn.liner + worn.brows, worn.lipstick, 12 * lips_of(uv_map) - 6 - 9 * (1 - zone.lips)
    )
    recolour_photo(made_up := photo.pixels.copy(), make_placement(transform, face, np.ones(3)), makeup_maps)
    Image.fromarray(made_up).save(FOLDER / f"{name}.jpg", quality=93)
