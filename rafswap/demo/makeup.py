"""The Makeup tab."""

import math
from pathlib import Path
from typing import Any

import gradio as gr

from rafswap.demo.budget import BUDGET
from rafswap.demo.files import Upload, before, complaint, hand_over, uploaded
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
    is_example,
    photo_upload,
    tall,
    warning_list,
)
from rafswap.demo.picker import Assignment, face_picker, more_photos
from rafswap.demo.storage import Storage
from rafswap.pipelines.fitting import REGIONS, STRONGEST, MakeupResult, Strengths
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.safeguards.marking import labelled

MAKEUP_EXAMPLES = example_files(("red", "b"), ("smoky", "a"), ("teal", "e"), ("violet", "a"))
ABOUT = {"lips": "Lipstick", "eyes": "Shadow, liner and brows", "skin": "Blush"}
KEPT, KEPT_PIXELS = 16, 250_000_000


def makeup_tab(model: MakeupTransfer, on_gpu: OnGPU, storage: Storage) -> None:
    with gr.Row():
        reference, target = photo_upload("Reference"), photo_upload("Target")
        examples = example_list(MAKEUP_EXAMPLES, [reference, target])
    picks = face_picker(model, target, on_gpu)
    with gr.Accordion("More references", open=False):
        with gr.Row():
            others = [photo_upload(f"Reference for the {region}", height=240) for region in REGIONS]
        with gr.Row():
            more, one_each = more_photos("reference", "one look")
    consent = consent_box()
    start = gr.Button("Apply makeup", variant="primary")
    warnings = warning_list()
    with gr.Row():
        strengths = [
            gr.Slider(0, STRONGEST, 1, step=0.05, label=name.title(), info=ABOUT[name], min_width=220)
            for name in REGIONS
        ]
    with gr.Row():
        shown = gr.Image(label="Result", interactive=False, height=tall(520), buttons=["fullscreen"])
        slider = gr.ImageSlider(label="Before and after", interactive=False, height=tall(520), buttons=["fullscreen"])
    download = gr.DownloadButton("Download")
    inputs = [reference, target, consent, *strengths, *others, picks, more, one_each]
    outputs = [shown, slider, download, warnings]

    @on_gpu
    @guarded
    def run(assignment: Assignment, others: dict[str, Path], target: Path, strengths: Strengths) -> MakeupResult:
        references, faces = assignment.arguments(
            lambda photos: dict.fromkeys(REGIONS if photos else [], photos) | others
        )
        return model(references, target, **vars(strengths), faces=faces)

    def fitted(assignment: Assignment, others: dict[str, Path], target: Path, strengths: Strengths) -> MakeupResult:
        key = repr((assignment, others, target))  # an upload's folder is named by the hash of its content
        if fitting := storage.recall(key):
            return fitting.at(strengths)
        result = run(assignment, others, target, strengths)
        copies = 1 if result.fitting.photo.stored is None else 2
        storage.remember(key, result.fitting, max(1 / KEPT, copies * math.prod(result.image.size) / KEPT_PIXELS))
        return result

    @guarded
    def makeup(
        reference: Upload,
        target: Upload,
        consent: bool,
        lips: float,
        eyes: float,
        skin: float,
        lips_reference: Upload = None,
        eyes_reference: Upload = None,
        skin_reference: Upload = None,
        faces: Any = None,
        more_references: list[Upload] | None = None,
        one_each: bool = False,
    ) -> tuple[object, ...]:
        """Put the reference's makeup on the target. `consent` confirms that the people shown agreed."""
        given = zip(REGIONS, (lips_reference, eyes_reference, skin_reference), strict=True)
        others = {region: uploaded(own, "reference") for region, own in given if own}
        assignment = Assignment.of("reference", reference, more_references, faces, one_each, needed=not others)
        photo = uploaded(target, "target")
        if consent is not True and not all(map(is_example, [photo, *assignment.photos, *others.values()])):
            raise complaint(NO_CONSENT)
        with BUDGET.holding(photo, *assignment.photos, *others.values()):
            result = fitted(assignment, others, photo, Strengths(lips, eyes, skin))
            edited = hand_over(labelled(result.image), "makeup.png")
            return edited, (before(result.fitting.photo), edited), edited, result.warnings

    def adjust(current: Upload, *arguments: Any) -> Any:
        """A slider redraws a result that is shown, and otherwise waits for the button."""
        return makeup(*arguments) if current else gr.skip()

    hidden, moved = WORK | PRIVATE, [strength.change for strength in strengths]
    for event in (
        start.click(makeup, inputs, outputs, api_name="makeup", **WORK),
        examples.load_input_event.then(makeup, inputs[:-3], outputs, **hidden),  # not the last target's faces
        gr.on(moved, adjust, [shown, *inputs], outputs, trigger_mode="always_last", show_progress="hidden", **hidden),
    ):
        clear_on_failure(event, outputs)
