"""The Makeup tab, and its endpoint."""

from dataclasses import replace
from typing import Any

import gradio as gr

from rafswap.demo.backend import WORK, Backend, explaining, pixels_held
from rafswap.demo.budget import BUDGET
from rafswap.demo.editor import Settings, editor
from rafswap.demo.files import Upload, hand_over, unedited
from rafswap.demo.jobs import Job, LoadedJob
from rafswap.demo.markup import Example, choices, colour_pickers, folded, more_photos, photo_box, slider
from rafswap.makeup.shades import FINISHES
from rafswap.pipelines.fitting import REGIONS, STRONGEST, FittedFace, Fitting, MakeupResult, Strengths
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.safeguards.marking import labelled

MAKEUP_EXAMPLES = [
    Example("Red lips", ("red", "b")),
    Example("Smoky eyes", ("smoky", "a")),
    Example("Teal", ("teal", "e")),
    Example("Violet", ("violet", "a")),
    Example("Group", ("red", "group"), faces=(2,)),
]
ABOUT = {"lips": "lipstick", "eyes": "shadow, liner and brows", "skin": "blush"}
SHADES = {
    "lips": ("lipstick", "#9b1b30"),
    "eyes": ("shadow", "#5a3a5e"),
    "skin": ("blush", "#d9586a"),
}  # to start with
OWN_FINISH = "as it is"


def makeup_tab(model: MakeupTransfer, backend: Backend) -> None:
    @backend.offloaded
    def fit_makeup(loaded: LoadedJob) -> list[FittedFace]:
        prepared, job = loaded.preparer(model), loaded.job
        own = {region: prepared(pick) for region, pick in job.by_region.items()} | dict(job.shades)
        looks = {
            face: (dict.fromkeys(REGIONS, prepared(*picks)) if picks else {}) | own
            for face, picks in job.sources.items()
        }
        given: Any = looks.get(None, looks)
        return model.fit_faces(given, loaded.target, job.faces)

    def made_up(job: Job, strengths: Strengths, finish: str | None) -> MakeupResult:
        """Other strengths, or another finish, need neither the networks nor the GPU."""

        def fit() -> Fitting:
            loaded = backend.load(job, "reference")
            return Fitting(loaded.target, fit_makeup(loaded), 1)

        return replace(backend.once(job, fit, lambda fitting: pixels_held(fitting.photo)), finish=finish).at(strengths)

    def edit(job: Job, settings: Settings) -> MakeupResult:
        strengths, finish = Strengths(*(float(settings[region][0]) for region in REGIONS)), settings["finish"][0]
        return made_up(job, strengths, None if finish == OWN_FINISH else finish)

    @explaining()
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
        lips_colour: str | None = None,
        eyes_colour: str | None = None,
        skin_colour: str | None = None,
        finish: str | None = None,
    ) -> tuple[object, ...]:
        """Put the reference's makeup on the target. `consent` confirms that the people shown agreed."""
        own = dict(zip(REGIONS, (lips_reference, eyes_reference, skin_reference), strict=True))
        shades = {
            region: shade
            for region, shade in zip(REGIONS, (lips_colour, eyes_colour, skin_colour), strict=True)
            if shade
        }
        job = Job.from_endpoint(
            "reference", [reference, *(more_references or [])], target, faces, one_each, shades, **own
        )
        job.check_consent(consent)
        with BUDGET.holding(job.target, *job.photos):
            result = made_up(job, Strengths(lips, eyes, skin), finish or None)
            edited, photo = hand_over(labelled(result.image), "makeup.png"), result.fitting.photo
            return edited, (unedited(photo.with_pixels(photo.pixels), "before"), edited), edited

    sliders = (slider(region, f"{region.title()} <small>{ABOUT[region]}</small>", STRONGEST) for region in REGIONS)
    colours = colour_pickers("Colours", SHADES) + choices(
        "Lips' finish", "finish", [OWN_FINISH, *FINISHES], several=False
    )
    boxes = "".join(photo_box(f"Reference for the {region}", region) for region in REGIONS)
    more = folded(
        "More references", f'<div class="photos small">{boxes}</div>', more_photos("reference", "the same look")
    )
    editor("makeup", "reference", "".join(sliders) + colours + more, MAKEUP_EXAMPLES, backend, edit)

    with gr.Column(visible=False):  # these give the endpoint its types
        inputs = [
            gr.Image(label="Reference"),
            gr.Image(label="Target"),
            gr.Checkbox(label="Consent"),
            *(gr.Slider(0, STRONGEST, 1, label=region.title()) for region in REGIONS),
            *(gr.Image(label=f"Reference for the {region}") for region in REGIONS),
            gr.CheckboxGroup([], label="Faces"),
            gr.File(label="More references", file_count="multiple"),
            gr.Checkbox(label="One each"),
            *(gr.Textbox(label=f"Colour for the {region}") for region in REGIONS),
            gr.Radio(list(FINISHES), label="Finish"),
        ]
        outputs = [gr.Image(label="Result"), gr.ImageSlider(label="Before and after"), gr.DownloadButton("Download")]
        gr.Button().click(makeup, inputs, outputs, api_name="makeup", **WORK)
