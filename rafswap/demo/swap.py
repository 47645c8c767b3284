"""The Swap tab."""

from pathlib import Path

import gradio as gr

from rafswap.demo.files import Upload, complaint, hand_over, uploaded
from rafswap.demo.inside import LEGEND, attention_html
from rafswap.demo.page import NO_CONSENT, clear_on_failure, consent_box, example_files, example_list, photo_upload
from rafswap.errors import RAFSwapError
from rafswap.marking import labelled
from rafswap.photos import read_photo
from rafswap.pipelines.swap import RAFSwap

EXAMPLES = example_files("ab", "df", "ea", "cd")


def swap_tab(model: RAFSwap) -> None:
    with gr.Row():
        source, target = photo_upload("Source"), photo_upload("Target")
        examples = example_list(EXAMPLES, [source, target])
    consent = consent_box()
    start = gr.Button("Swap", variant="primary")
    with gr.Row():
        raw, mask, blended = (
            gr.Image(label=label, interactive=False, height=320, buttons=["fullscreen"])
            for label in ("Raw output", "Mask", "Blended result")
        )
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
    inside.change(lambda shown: shown or [None] * 3, inside, [*regions, attention], api_visibility="private")
    outputs = [raw, mask, blended, slider, download, inside]

    def show(source: Path, target: Path) -> tuple[object, ...]:
        try:
            result = model(source, target)
            photo = read_photo(target, "target")
            face = hand_over(labelled(result.raw), "raw.png", raw)
            soft_mask = hand_over(result.mask, "mask.png", mask)
            edited = hand_over(labelled(result.image), "swap.png", blended)
            panel = [
                hand_over(result.source_regions, "source-regions.png", regions[0]),
                hand_over(result.target_regions, "target-regions.png", regions[1]),
                attention_html(result.attention),
            ]
        except RAFSwapError as error:
            raise complaint(str(error)) from error
        return face, soft_mask, edited, (photo.with_pixels(photo.pixels), edited), edited, panel

    def swap(source: Upload, target: Upload, consent: bool) -> tuple[object, ...]:
        """Put the source's face on the target. `consent` confirms that the people shown agreed."""
        files = uploaded(source, "source"), uploaded(target, "target")
        if consent is not True:
            raise complaint(NO_CONSENT)
        return show(*files)

    def swap_example(chosen: tuple[int, object]) -> tuple[object, ...]:
        """Needs no consent, so it takes an example's number and never a picture."""
        return show(*EXAMPLES[chosen[0]])

    swapped = start.click(swap, [source, target, consent], outputs, api_name="swap", preprocess=False)
    clear_on_failure(swapped, outputs)
    examples.dataset.click(swap_example, examples.dataset, outputs, api_visibility="private")
