"""The Swap tab, and its endpoint."""

import math
from typing import Any

import gradio as gr

from rafswap.demo.backend import WORK, Backend, explaining
from rafswap.demo.budget import BUDGET
from rafswap.demo.editor import Settings, editor
from rafswap.demo.files import Upload, hand_over, unedited
from rafswap.demo.inside import explained
from rafswap.demo.jobs import NO_CONSENT, Job, LoadedJob
from rafswap.demo.markup import Example, choices, folded, more_photos, slider
from rafswap.errors import OptionError
from rafswap.geometry.regions import SWAP_REGIONS
from rafswap.pipelines.result import SwapResult
from rafswap.pipelines.swapper import Swapper
from rafswap.safeguards.marking import labelled

SWAP_EXAMPLES = [
    Example("Portrait", ("a", "b")),
    Example("Skin tones", ("e", "a")),
    Example("Turned head", ("d", "turned")),
    Example("Hard light", ("b", "blinds")),
    Example("Group", ("a", "group"), faces=(2,)),
]


def swap_tab(models: dict[str, Swapper], backend: Backend) -> None:
    """The first of the `models`, which go by their methods' names, is the default."""
    default = next(iter(models))

    @backend.offloaded
    def run_swap(loaded: LoadedJob, method: str, strength: float, regions: list[str] | None) -> SwapResult:
        prepared = loaded.preparer(models[method])
        sources = {face: prepared(*picks) for face, picks in loaded.job.sources.items()}
        given: Any = sources.get(None, sources)
        return models[method](given, loaded.target, faces=loaded.job.faces, strength=strength, regions=regions)

    def swapped(
        job: Job, method: str, strength: float, regions: list[str] | None, loaded: LoadedJob | None = None
    ) -> SwapResult:
        if method not in list(models):
            raise OptionError(f"Choose {' or '.join(models)} as the method.")
        if regions == []:
            raise OptionError("Tick at least one region.")
        return backend.once(
            (job, method, strength, regions),
            lambda: run_swap(loaded or backend.load(job, "source"), method, strength, regions),
            lambda result: 2 * math.prod(result.image.size),
        )

    def edit(job: Job, settings: Settings) -> SwapResult:
        method, strength = settings.get("method", [default])[0], float(settings["strength"][0])
        return swapped(job, method, strength, settings.get("regions", []))

    @explaining()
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
        job = Job.from_endpoint("source", [source, *(more_sources or [])], target, faces, one_each)
        if consent is not True:
            raise OptionError(NO_CONSENT)
        with BUDGET.holding(job.target, *job.photos):
            loaded = backend.load(job, "source")  # it is held, since a large result pushes it out of the cache
            result, photo = swapped(job, method, strength, regions, loaded), loaded.target
            raw, edited = hand_over(labelled(result.raw), "raw.png"), hand_over(labelled(result.image), "swap.png")
            before = unedited(photo.with_pixels(photo.pixels), "before")
            return raw, hand_over(result.mask, "mask.png"), edited, (before, edited), edited

    controls = choices("Method", "method", models, several=False) * (len(models) > 1) + folded(
        "Strength, regions and more sources",
        slider("strength", "Strength", 1),
        choices("Regions", "regions", SWAP_REGIONS, several=True),
        more_photos("source", "the same person"),
    )
    editor("swap", "source", controls, SWAP_EXAMPLES, backend, edit, explained)

    with gr.Column(visible=False):  # these give the endpoint its types
        inputs = [
            gr.Image(label="Source"),
            gr.Image(label="Target"),
            gr.Checkbox(label="Consent"),
            gr.CheckboxGroup([], label="Faces"),
            gr.Slider(0, 1, 1, label="Strength"),
            gr.CheckboxGroup(SWAP_REGIONS, value=list(SWAP_REGIONS), label="Regions"),
            gr.File(label="More sources", file_count="multiple"),
            gr.Checkbox(label="One each"),
            gr.Radio(list(models), value=default, label="Method"),
        ]
        pictures = [gr.Image(label=label) for label in ("Raw output", "Mask", "Blended result")]
        outputs = [*pictures, gr.ImageSlider(label="Before and after"), gr.DownloadButton("Download")]
        gr.Button().click(swap, inputs, outputs, api_name="swap", **WORK)
