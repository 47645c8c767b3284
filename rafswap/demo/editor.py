"""A tab's form and result, as one component. Its script keeps what is shown in step with the inputs.

Gradio's own components apply every answer as it arrives, so a slow one would overwrite a later one.
"""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from html import unescape
from typing import Any

import gradio as gr

from rafswap.demo.backend import WORK, Backend, explaining
from rafswap.demo.budget import BUDGET
from rafswap.demo.files import cached, example, hand_over, preview, uploaded
from rafswap.demo.jobs import MOST_PHOTOS, Job
from rafswap.demo.markup import STATIC, Example, editor_markup
from rafswap.imaging.photos import MOST_BYTES
from rafswap.pipelines.result import Result
from rafswap.safeguards.marking import labelled

SCRIPTS = [STATIC / name for name in ("photo_box.js", "result_panel.js", "editor.js")]
Settings = Mapping[str, list[str]]  # the values of the form's fields, by name


def editor(
    name: str,
    role: str,
    controls: str,
    examples: list[Example],
    backend: Backend,
    edit: Callable[[Job, Settings], Result],
    explain: Callable[[Any], dict[str, Any]] = lambda _: {},
) -> None:
    """`name` is the result's. `explain` gives what is shown beside and below it."""
    paths = {
        photo: cached(partial(shutil.copyfile, example(photo)), f"{photo}.jpg")
        for one in examples
        for photo in one.photos
    }
    component = gr.HTML(
        html_template="<div></div>",
        js_on_load="\n".join(script.read_text("utf-8") for script in SCRIPTS),
        apply_default_css=False,
        markup=editor_markup(name, role, controls, examples, paths),
        tab={"name": name, "role": role, "mostBytes": MOST_BYTES, "mostPhotos": MOST_PHOTOS},
        upload_reply=None,
        submit_reply=None,
    )

    def describe(request: dict[str, Any]) -> dict[str, Any]:
        own = "target" if request["role"] == "target" else role
        return backend.describe(uploaded(request, own), own)

    def submit(request: dict[str, Any]) -> dict[str, Any]:
        """Previews of the result, or the whole file if the request names a format."""
        job = Job.from_page(request, role)
        job.check_consent("consent" in request["settings"])
        with BUDGET.holding(job.target, *job.photos):
            result = edit(job, request["settings"])
            if request.get("format") in ("jpg", "png"):
                return {"file": hand_over(labelled(result.image), f"{name}.{request['format']}")}
            return {"result": preview(result.image, "preview"), "warnings": result.warnings} | explain(result)

    def listen(event: str, answer: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        def reply(data: gr.EventData) -> Any:
            try:
                with explaining():
                    content = answer(data.request)
            except gr.Error as error:
                content = {"error": unescape(error.message)}
            return gr.update(**{f"{event}_reply": content | {"id": data.id}})

        options = {"trigger_mode": "multiple", "show_progress": "hidden", "api_visibility": "private"}
        sent = getattr(component, event)(reply, None, component, **options, **WORK)
        sent.failure(None, js=f"() => {{ window.dispatchEvent(new Event('{name}-{event}-failed')) }}")

    listen("upload", describe)
    listen("submit", submit)
