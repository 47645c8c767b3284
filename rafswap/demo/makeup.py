"""The Makeup tab."""

import filecmp
from pathlib import Path
from typing import Any

import gradio as gr

from rafswap.demo.files import KEEP_SECONDS, Upload, complaint, hand_over, uploaded
from rafswap.demo.page import NO_CONSENT, clear_on_failure, consent_box, example_files, example_list, photo_upload
from rafswap.demo.recent import Recent
from rafswap.errors import RAFSwapError
from rafswap.marking import labelled
from rafswap.pipelines.fitting import REGIONS, STRONGEST, Fitting, MakeupResult, Strengths
from rafswap.pipelines.makeup import MakeupTransfer

EXAMPLES = example_files(("red", "b"), ("smoky", "a"), ("teal", "e"), ("violet", "a"))
ABOUT = {"lips": "Lipstick", "eyes": "Shadow, liner and brows", "skin": "Blush"}


def is_example(path: Path) -> bool:
    """Nobody in the examples exists, so they need no consent."""
    return path.is_file() and any(filecmp.cmp(path, example, shallow=False) for pair in EXAMPLES for example in pair)


def makeup_tab(model: MakeupTransfer) -> None:
    with gr.Row():
        reference, target = photo_upload("Reference"), photo_upload("Target")
        examples = example_list(EXAMPLES, [reference, target])
    with gr.Accordion("Take a region from another reference", open=False), gr.Row():
        others = [photo_upload(f"Reference for the {region}", height=240) for region in REGIONS]
    consent = consent_box()
    start = gr.Button("Apply makeup", variant="primary")
    with gr.Row():
        strengths = [gr.Slider(0, STRONGEST, 1, step=0.05, label=name.title(), info=ABOUT[name]) for name in REGIONS]
    with gr.Row():
        shown = gr.Image(label="Result", interactive=False, height=520, buttons=["fullscreen"])
        slider = gr.ImageSlider(label="Before and after", interactive=False, height=520, buttons=["fullscreen"])
    download = gr.DownloadButton("Download")
    inputs, outputs = [reference, target, consent, *strengths, *others], [shown, slider, download]
    fittings: Recent[Fitting] = Recent(16, KEEP_SECONDS)

    def fitted(references: dict[str, Path], target: Path, strengths: Strengths) -> MakeupResult:
        key = *references.items(), target  # an upload's folder is named by the hash of its content
        if fitting := fittings.get(key):
            return fitting.at(strengths)
        result = model(references, target, **vars(strengths))
        fittings.put(key, result.fitting)
        return result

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
    ) -> tuple[object, ...]:
        """Put the reference's makeup on the target. `consent` confirms that the people shown agreed."""
        given = dict(zip(REGIONS, (lips_reference, eyes_reference, skin_reference), strict=True))
        references = {
            region: uploaded(own or reference, "reference")
            for region, own in given.items()
            if own or reference or not any(given.values())
        }
        photo = uploaded(target, "target")
        if consent is not True and not all(map(is_example, [photo, *references.values()])):
            raise complaint(NO_CONSENT)
        try:
            result = fitted(references, photo, Strengths(lips, eyes, skin))
            edited = hand_over(labelled(result.image), "makeup.png", shown)
        except RAFSwapError as error:
            raise complaint(str(error)) from error
        before = result.fitting.photo
        return edited, (before.with_pixels(before.pixels), edited), edited

    def adjust(current: Upload, *arguments: Any) -> Any:
        """A slider redraws a result that is shown, and otherwise waits for the button."""
        return makeup(*arguments) if current else gr.skip()

    hidden = {"api_visibility": "private", "preprocess": False}
    moved = [strength.change for strength in strengths]
    for event in (
        start.click(makeup, inputs, outputs, api_name="makeup", preprocess=False),
        examples.load_input_event.then(makeup, inputs, outputs, **hidden),
        gr.on(moved, adjust, [shown, *inputs], outputs, trigger_mode="always_last", show_progress="hidden", **hidden),
    ):
        clear_on_failure(event, outputs)
