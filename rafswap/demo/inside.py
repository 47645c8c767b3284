"""How a swap came about: its raw output and mask, and FSGAN's stages or FRA's regions and attention."""

from typing import Any

import numpy as np

from rafswap.analysis.parts import REGION_COLOURS, REGIONS
from rafswap.demo.files import hand_over, preview, screen_sized
from rafswap.imaging.arrays import Array
from rafswap.pipelines.result import SwapResult

SCALES = ["large", "medium", "small"]  # in the tokens' order
TOKENS = [f"{region.name.lower()}, {scale}" for scale in SCALES for region in REGIONS]
DOTS = [f'<span style="color:rgb{colour}">●</span>' for colour in REGION_COLOURS.values()]
LEGEND = "FRA reads four regions of the source, and lays them on the target's: " + " &nbsp;".join(
    f"{dot}&nbsp;{region.name.lower()}" for dot, region in zip(DOTS, REGIONS, strict=True)
)
STAGES = {
    "segmented": ("Gs: segmented", "Finds the visible face and the hair."),
    "reenacted": ("Gr: reenacted", "Gives the source the target's pose and expression."),
    "completed": ("Gc: completed", "Fills in what the source hides."),
    "blended": ("Gb: blended", "Matches the target's colour and light."),
}


def shade(share: float) -> str:
    return f"rgba(234,88,12,{share:.2f})"


def table(attention: Array) -> str:
    """Rows take from columns, in percent."""
    scales = "".join(f'<th colspan="4">{scale} scale</th>' for scale in SCALES)
    regions = "".join(f"<th>{dot}{region.name[0].lower()}</th>" for dot, region in zip(DOTS, REGIONS, strict=True))
    rows = [f"<tr><th></th>{scales}</tr><tr><th></th>{regions * len(SCALES)}</tr>"]
    for token, row in zip(TOKENS, attention, strict=True):
        cells = "".join(
            f'<td style="background:{shade(value / attention.max())}">{100 * value:.0f}</td>' for value in row
        )
        rows.append(f'<tr><th scope="row">{token}</th>{cells}</tr>')
    return f'<div class="attention" tabindex="0"><table>{"".join(rows)}</table></div>'


def thumbnail(attention: Array, name: str) -> str:
    cells = "".join(
        f'<rect x="{x}" y="{y}" width="1" height="1" fill="{shade(value / attention.max())}"/>'
        for (y, x), value in np.ndenumerate(attention)
    )
    picture = f'<svg viewBox="0 0 12 12" width="120" role="img" aria-label="{name}" shape-rendering="crispEdges">'
    return f"<div>{picture}{cells}</svg>{name}</div>"


def attention_html(attention: Array) -> str:
    """For each layer, the mean of its heads, and then each head (the paper's figure 9)."""
    if not len(attention):
        return "<p>This model has no attention between its tokens.</p>"
    parts = ["<p>How much each of the source's twelve tokens (rows) takes from each (columns), in percent.</p>"]
    for number, layer in enumerate(attention, start=1):
        heads = "".join(thumbnail(head, f"Head {index}") for index, head in enumerate(layer, start=1))
        parts.append(
            f'<h4>Layer {number}, mean of its heads</h4>{table(layer.mean(0))}<div class="heads">{heads}</div>'
        )
    return "".join(parts)


def explained(result: SwapResult) -> dict[str, Any]:
    """What the page shows beside and below the result."""
    beside = [
        {"name": "Raw output", "path": preview(result.raw, "raw")},
        {"name": "Mask", "path": hand_over(screen_sized(result.mask), "mask.jpg")},
    ]
    if result.stages:
        figures = [
            {"name": name, "about": about, "path": preview(result.stages[stage], stage)}
            for stage, (name, about) in STAGES.items()
        ]
        return {
            "beside": beside,
            "inside": {"title": "FSGAN's four stages", "open": True, "legend": "", "figures": figures, "table": ""},
        }
    figures = [
        {"name": f"The {role}'s regions", "path": hand_over(picture, f"{role}-regions.jpg")}
        for role, picture in (("source", result.source_regions), ("target", result.target_regions))
    ]
    inside = {"title": "Look inside", "legend": LEGEND, "figures": figures, "table": attention_html(result.attention)}
    return {"beside": beside, "inside": inside}
