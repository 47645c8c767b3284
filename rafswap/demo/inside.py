"""FRA's regions and attention (the paper's figure 9), as HTML."""

import numpy as np

from rafswap.analysis.parts import REGION_COLOURS, REGIONS
from rafswap.imaging.arrays import Array

SCALES = ["large", "medium", "small"]  # in the tokens' order
TOKENS = [f"{region.name.lower()}, {scale}" for scale in SCALES for region in REGIONS]
DOTS = [f'<span style="color:rgb{colour}">●</span>' for colour in REGION_COLOURS.values()]
LEGEND = "FRA carries over four regions: " + " &nbsp;".join(
    f"{dot}&nbsp;{region.name.lower()}" for dot, region in zip(DOTS, REGIONS, strict=True)
)
STYLE = """<style>
.heads { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 12px }
.attention { overflow-x: auto }
.attention table, .attention tr, .attention td, .attention th { border: 0 !important; margin: 0; font-size: 12px }
.attention td, .attention th { padding: 4px 0 !important; min-width: 30px; text-align: center !important }
.attention th[scope=row] { padding-right: 8px !important; text-align: right !important; white-space: nowrap }
</style>"""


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
    return f'<div class="attention"><table>{"".join(rows)}</table></div>'


def thumbnail(attention: Array, name: str) -> str:
    cells = "".join(
        f'<rect x="{x}" y="{y}" width="1" height="1" fill="{shade(value / attention.max())}"/>'
        for (y, x), value in np.ndenumerate(attention)
    )
    picture = f'<svg viewBox="0 0 12 12" width="120" role="img" aria-label="{name}" shape-rendering="crispEdges">'
    return f"<div>{picture}{cells}</svg>{name}</div>"


def attention_html(attention: Array) -> str:
    """For each layer, the mean of its heads, and then each head."""
    if not len(attention):
        return "<p>This model has no attention between its tokens.</p>"
    parts = [STYLE, "<p>How much each of the source's twelve tokens (rows) takes from each (columns), in percent.</p>"]
    for number, layer in enumerate(attention, start=1):
        heads = "".join(thumbnail(head, f"Head {index}") for index, head in enumerate(layer, start=1))
        parts.append(
            f'<h4>Layer {number}, mean of its heads</h4>{table(layer.mean(0))}<div class="heads">{heads}</div>'
        )
    return "".join(parts)
