"""Pieces that every tab has."""

from collections.abc import Sequence
from pathlib import Path

import gradio as gr

NO_CONSENT = "Confirm that the people shown agreed to this edit."


def example_files(*pairs: Sequence[str]) -> list[list[Path]]:
    return [[Path(__file__).with_name("examples") / f"{name}.jpg" for name in pair] for pair in pairs]


def photo_upload(label: str, height: int = 400) -> gr.Image:
    return gr.Image(label=label, type="filepath", sources=["upload", "clipboard"], height=height, buttons=[])


def example_list(pairs: list[list[Path]], uploads: list[gr.Image]) -> gr.helpers.Examples:
    with gr.Column(scale=0, min_width=230):
        return gr.Examples(
            [list(map(str, pair)) for pair in pairs],
            uploads,
            label="Examples: nobody in them exists",
            cache_examples=False,
            api_visibility="private",
        )


def consent_box() -> gr.Checkbox:
    return gr.Checkbox(label="The people shown agreed to this edit.", container=False)


def clear_on_failure(event: gr.events.Dependency, outputs: list[gr.components.Component]) -> None:
    """An older result must not pass for the answer to a refused request."""
    event.failure(lambda: [None] * len(outputs), None, outputs, api_visibility="private")
