"""The Swap tab."""

from pathlib import Path
from typing import Any

import gradio as gr

from rafswap.demo.budget import BUDGET
from rafswap.demo.files import Upload, before, complaint, hand_over, uploaded
from rafswap.demo.inside import LEGEND, attention_html
from rafswap.demo.page import (
    NO_CONSENT,
    PRIVATE,
    WORK,
    OnGPU,
    clear_on_failure,
    consent_box,
    example_files,
    example_list,
    guarded,
    photo_upload,
    tall,
    warning_list,
)
from rafswap.demo.picker import Assignment, face_picker, more_photos
from rafswap.geometry.regions import SWAP_REGIONS
from rafswap.imaging.photos import read_photo
from rafswap.pipelines.result import SwapResult
from rafswap.pipelines.swapper import Swapper
from rafswap.safeguards.marking import labelled

SWAP_EXAMPLES = example_files("ab", "df", "ea", "cd")
STAGES = ["Gs: face and hair", "Gr: reenacted", "Gc: completed", "Gb: blended"]


def stage_row() -> gr.State:
    """Shows FSGAN's stages, when it is given their files."""
    with gr.Row(visible=False) as row:
        pictures = [
            gr.Image(label=label, interactive=False, height=tall(240), buttons=["fullscreen"]) for label in STAGES
        ]
    files = gr.State()
    files.change(
        lambda shown: [gr.Row(visible=bool(shown)), *(shown or [None] * len(STAGES))],
        files,
        [row, *pictures],
        **PRIVATE,
    )
    return files


def as_files(result: SwapResult, target: Path) -> tuple[object, ...]:
    """A result as the tab's outputs take it."""
    steps = [hand_over(labelled(stage), f"{name}.png") for name, stage in result.stages.items()]
    face = hand_over(labelled(result.raw), "raw.png")
    soft_mask = hand_over(result.mask, "mask.png")
    edited = hand_over(labelled(result.image), "swap.png")
    panel = [
        hand_over(result.source_regions, "source-regions.png"),
        hand_over(result.target_regions, "target-regions.png"),
        attention_html(result.attention),
    ]
    compared = before(read_photo(target, "target")), edited
    return face, soft_mask, edited, compared, edited, panel, steps, result.warnings


def swap_tab(models: dict[str, Swapper], on_gpu: OnGPU) -> None:
    """The first of the `models`, which go by their methods' names, is the default."""
    default = next(iter(models))
    with gr.Row():
        source, target = photo_upload("Source"), photo_upload("Target")
        examples = example_list(SWAP_EXAMPLES, [source, target])
    picks = face_picker(models[default], target, on_gpu)
    method = gr.Radio(list(models), value=default, label="Method", visible=len(models) > 1)
    with gr.Accordion("Strength, regions and more sources", open=False), gr.Row():
        with gr.Column():
            strength = gr.Slider(0, 1, 1, step=0.05, label="Strength")
            parts = gr.CheckboxGroup(SWAP_REGIONS, value=list(SWAP_REGIONS), label="Regions")
        with gr.Column():
            more, one_each = more_photos("source", "one person")
    consent = consent_box()
    start = gr.Button("Swap", variant="primary")
    warnings = warning_list()
    with gr.Row():
        raw, mask, blended = (
            gr.Image(label=label, interactive=False, height=tall(320), buttons=["fullscreen"])
            for label in ("Raw output", "Mask", "Blended result")
        )
    stages = stage_row()
    slider = gr.ImageSlider(label="Before and after", interactive=False, max_height=560, buttons=["fullscreen"])
    download = gr.DownloadButton("Download")
    with gr.Accordion("Look inside", open=False):
        gr.HTML(LEGEND)
        with gr.Row():
            regions = [
                gr.Image(label=f"{role}'s regions", interactive=False, height=256, buttons=[])
                for role in ("Source", "Target")
            ]
        attention = gr.HTML()
    inside = gr.State()  # the panel's contents pass through this, so that the endpoint does not return them
    inside.change(lambda shown: shown or [None] * 3, inside, [*regions, attention], **PRIVATE)
    outputs = [raw, mask, blended, slider, download, inside, stages, warnings]

    @on_gpu
    @guarded
    def run(assignment: Assignment, target: Path, method: str, options: dict[str, Any]) -> SwapResult:
        sources, faces = assignment.arguments()
        return models[method](sources, target, faces=faces, **options)

    @guarded
    def show(assignment: Assignment, target: Path, method: str, **options: Any) -> tuple[object, ...]:
        if method not in list(models):
            raise complaint(f"Choose {' or '.join(models)} as the method.")
        with BUDGET.holding(target, *assignment.photos):
            return as_files(run(assignment, target, method, options), target)

    def swap(
        source: Upload,
        target: Upload,
        consent: bool,
        faces: Any = None,
        strength: float = 1,
        regions: list[str] | None = None,
        more_sources: list[Upload] | None = None,
        one_each: bool = False,
        method: str = default,
    ) -> tuple[object, ...]:
        """Put the source's face on the target. `consent` confirms that the people shown agreed."""
        assignment, photo = Assignment.of("source", source, more_sources, faces, one_each), uploaded(target, "target")
        if consent is not True:
            raise complaint(NO_CONSENT)
        return show(assignment, photo, method, strength=strength, regions=regions)

    def swap_example(number: int, strength: float, regions: list[str], method: str) -> tuple[object, ...]:
        """Needs no consent, so it takes an example's number and never a picture."""
        source, target = SWAP_EXAMPLES[number]
        return show(Assignment((source,), None, False), target, method, strength=strength, regions=regions)

    inputs = [source, target, consent, picks, strength, parts, more, one_each, method]
    for event in (
        start.click(swap, inputs, outputs, api_name="swap", **WORK),
        examples.dataset.click(swap_example, [examples.dataset, strength, parts, method], outputs, **WORK, **PRIVATE),
    ):
        clear_on_failure(event, outputs)
