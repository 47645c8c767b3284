"""Pieces that every tab has."""

import filecmp
from collections.abc import Callable, Sequence
from functools import wraps
from html import escape
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar

import gradio as gr

from rafswap.demo.budget import BUDGET
from rafswap.demo.files import Upload, complaint, uploaded, viewable, viewable_copy
from rafswap.errors import RAFSwapError, naming_memory_errors

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
OnGPU: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]  # what passes through it may be pickled

EXAMPLE_FOLDER = Path(__file__).with_name("examples")
NO_CONSENT = "Confirm that the people shown agreed to this edit."
PRIVATE: dict[str, Any] = {"api_visibility": "private"}
# Every event that decodes a photo waits in one line. Gradio itself would re-encode uploads.
WORK: dict[str, Any] = {"concurrency_id": "photos", "concurrency_limit": 2, "preprocess": False}
AT_ONCE: dict[str, Any] = {"queue": False, "show_progress": "hidden", **PRIVATE}


def guarded(work: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Turn our errors into Gradio's, which alone reach the visitor, also from ZeroGPU's worker."""

    @wraps(work)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        try:
            with naming_memory_errors("Use smaller photos"):
                return work(*args, **kwargs)
        except RAFSwapError as error:
            raise complaint(str(error)) from error

    return run


def example_files(*pairs: Sequence[str]) -> list[list[Path]]:
    return [[EXAMPLE_FOLDER / f"{name}.jpg" for name in pair] for pair in pairs]


def is_example(path: Path) -> bool:
    """Nobody in the examples exists, so they need no consent."""
    return path.is_file() and any(filecmp.cmp(path, example, shallow=False) for example in EXAMPLE_FOLDER.iterdir())


def tall(pixels: int) -> str:
    """A height that gives way on a phone."""
    return f"min({pixels}px, 70vw)"


def photo_upload(label: str, height: int = 400) -> gr.Image:
    image = gr.Image(label=label, type="filepath", sources=["upload", "clipboard"], height=tall(height), buttons=[])

    @guarded
    def show(upload: Upload) -> Any:
        path = uploaded(upload, label.lower())
        if viewable(path):
            return gr.skip()
        with BUDGET.holding(path):
            return viewable_copy(path, label.lower())

    image.upload(show, image, image, show_progress="hidden", **WORK, **PRIVATE)
    return image


def example_list(pairs: list[list[Path]], uploads: list[gr.Image]) -> gr.helpers.Examples:
    with gr.Column(scale=0, min_width=230):
        return gr.Examples(
            [list(map(str, pair)) for pair in pairs],
            uploads,
            label="Examples: nobody in them exists",
            cache_examples=False,
            **PRIVATE,
        )


def consent_box() -> gr.Checkbox:
    return gr.Checkbox(label="The people shown agreed to this edit.", container=False)


def warning_list() -> gr.State:
    """Shows the warnings that it is given. A state is not among what an endpoint returns."""
    shown, warnings = gr.HTML(visible=False), gr.State()

    def show(warnings: list[str] | None) -> gr.HTML:
        lines = "".join(f"<p><b>Warning:</b> {escape(warning)}</p>" for warning in warnings or [])
        style = "border-left:4px solid #f59e0b;padding:4px 12px;overflow-wrap:anywhere"
        return gr.HTML(f'<div role="status" style="{style}">{lines}</div>', visible=bool(lines))

    warnings.change(show, warnings, shown, **AT_ONCE)
    return warnings


def clear_on_failure(event: gr.events.Dependency, outputs: list[gr.components.Component]) -> None:
    """An older result must not pass for the answer to a refused request."""
    event.failure(lambda: [None] * len(outputs), None, outputs, **PRIVATE)  # unqueued, it would not tell a state
