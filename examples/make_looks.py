"""Paint the demo's makeup references on its portraits, with the brushes that training uses."""

from pathlib import Path

import numpy as np
from PIL import Image

from rafswap import RAFSwap
from rafswap.analysis.uv_map import to_uv
from rafswap.geometry.uv import zones
from rafswap.imaging.filters import smoothstep
from rafswap.makeup.maps import MakeupMaps, make_placement, recolour_photo
from rafswap.makeup.relative_colour import change_between
from rafswap.training.synthesis.cosmetics import ROSE, Cosmetics, eye_liner, paint, patch

SIZE = 256
FOLDER = Path(__file__).parents[1] / "rafswap/demo/examples"
# The portrait; the shadow's inner and outer shade, as skin-relative colours;
# the liner's seed; the amount of blush; the lipstick.
LOOKS = {
    "red": ("a", (0.04, 0.02, -0.04), (-0.2, -0.23, -0.25), 1, 0.5, (0.66, 0.07, 0.11)),
    "smoky": ("b", (-0.36, -0.33, -0.3), (-0.58, -0.54, -0.5), 2, 0.3, (0.4, 0.1, 0.18)),
    "teal": ("b", (-0.34, 0.0, 0.03), (-0.56, -0.22, -0.08), 3, 0.45, (0.8, 0.3, 0.25)),
    "violet": ("e", (0.2, 0.14, -0.04), (-0.14, -0.28, 0.14), 4, 0.6, (0.56, 0.12, 0.34)),
}

model, zone = RAFSwap.from_pretrained(), zones(SIZE)
for name, (portrait, inner, outer, seed, blush, lipstick) in LOOKS.items():
    photo, transform, face = model.analyse(FOLDER / f"{portrait}.jpg")
    reach = 0.035 + 0.125 * smoothstep(zone.y + 0.1 * (zone.x - 0.35), -0.31, -0.39) * smoothstep(zone.x, 0.08, 0.35)
    shade = np.add(inner, smoothstep(zone.x, 0.25, 0.48)[..., None] * np.subtract(outer, inner))
    shadow = shade * smoothstep(zone.from_eye / reach, 1, 0.3)[..., None]
    cheeks = blush * ROSE * (patch(zone, 0.52, 0.02, 0.17, 0.13, 0.3) * zone.cheeks)[..., None]
    liner = eye_liner(np.random.default_rng(seed), zone)
    uv_map = to_uv(face, SIZE)
    painted = paint(uv_map, Cosmetics(shadow + cheeks, liner, np.full(3, 0.04), 0.2, np.array(lipstick)))
    change = change_between(uv_map.colour, painted.colour).astype(np.float32)
    # All as powder.
    makeup_maps = MakeupMaps(change, np.zeros((SIZE, SIZE, 4), np.float32), np.full_like(uv_map.facing, -30))
    recolour_photo(made_up := photo.pixels.copy(), make_placement(transform, face, np.zeros(3), 1), makeup_maps)
    Image.fromarray(made_up).save(FOLDER / f"{name}.jpg", quality=93)
