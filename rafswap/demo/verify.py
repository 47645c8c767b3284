"""The Verify tab, and its endpoint. It edits nothing and shows no picture, so it asks for no consent."""

import gradio as gr

from rafswap.demo.backend import WORK, explaining
from rafswap.demo.budget import BUDGET
from rafswap.demo.files import Upload, uploaded
from rafswap.demo.video import length_of
from rafswap.imaging.videos import is_video
from rafswap.pipelines.verification import bundled_analyzer
from rafswap.pipelines.verification import verify as verify_file

ABOUT = "Add a photo or a video to look for the marks that RAFSwap leaves. Finding none does not prove it real."


def verify_tab() -> None:
    bundled_analyzer()  # it stays on the CPU

    @explaining()
    def verify(file: Upload) -> str:
        """Say whether a photo or a video bears a mark of an edit."""
        if not file:
            return ""
        path = uploaded(file, "suspect", "file")
        if is_video(path):
            length_of(path, "video")
        with BUDGET.holding(path):
            return f"{path.name}: {verify_file(path)}"

    gr.Markdown(ABOUT)
    file, finding = gr.File(label="File to verify", height=160), gr.Textbox(label="Finding", lines=2, interactive=False)
    file.change(None, None, finding, js="() => ''", api_visibility="private")
    file.change(verify, file, finding, api_name="verify", trigger_mode="always_last", **WORK)
