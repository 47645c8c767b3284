"""The Gradio demo: its page, and how it is served."""

import signal

import gradio as gr

from rafswap.demo.backend import Backend, OnGPU
from rafswap.demo.files import example
from rafswap.demo.makeup import MAKEUP_EXAMPLES, makeup_tab
from rafswap.demo.storage import Storage
from rafswap.demo.swap import SWAP_EXAMPLES, swap_tab
from rafswap.demo.verify import verify_tab
from rafswap.demo.video import EXAMPLE_CLIP, video_tab
from rafswap.imaging.photos import MOST_BYTES
from rafswap.pipelines.makeup import MakeupTransfer
from rafswap.pipelines.swapper import Swapper
from rafswap.safeguards.credentials import check_signing

STYLE = ".main.fillable { padding: 12px clamp(8px, 2vw, 24px) !important } [role=tabpanel] { padding: 0 !important }"
QUEUE = 64  # events that may wait; a visitor beyond them is told to try again
SESSIONS = 300  # whose state is kept. Gradio would keep 10,000, each with a copy of the page's config
EXAMPLE_FILES = sorted(
    {EXAMPLE_CLIP, *(example(name) for one in SWAP_EXAMPLES + MAKEUP_EXAMPLES for name in one.photos)}
)
INTRODUCTION = """\
<header style="display: flex; flex-wrap: wrap; gap: 0 20px; align-items: center">
<h1 style="margin: 0; font-size: 28px; letter-spacing: -0.02em">RAF<span style="color: #ea580c">Swap</span></h1>
<p style="flex: 1 1 320px; margin: 0; color: var(--block-info-text-color)">Put a face, or its makeup, on
another photo or a video. Use photos of yourself, or of people who agreed.<br>
Results are marked as AI-edited, and all files are deleted within an hour.</p>
</header>
"""


def build(
    swapper: Swapper, makeup: MakeupTransfer, on_gpu: OnGPU | None = None, other: Swapper | None = None
) -> gr.Blocks:
    """`on_gpu` is `spaces.GPU`. With it, uploads are analysed on the CPU, which costs none of a visitor's quota.

    `other` is a model of the second method, which the Swap tab then offers too.
    """
    check_signing()
    storage = Storage()
    backend = Backend(swapper.analyzer.copy_on_cpu() if on_gpu else swapper.analyzer, storage, on_gpu)
    swappers = {model.NAME: model for model in (swapper, other) if model}
    with gr.Blocks(title="RAFSwap", analytics_enabled=False) as page:
        gr.HTML(INTRODUCTION)
        with gr.Tab("Swap"):
            swap_tab(swappers, backend)
        with gr.Tab("Makeup"):
            makeup_tab(makeup, backend)
        with gr.Tab("Video"):
            video_tab(swappers | {"Makeup": makeup}, backend, page)
        with gr.Tab("Verify"):
            verify_tab()
    storage.keep_present_files()
    page.storage = storage
    return page.queue(max_size=QUEUE)


def launch(page: gr.Blocks, host: str | None = None, port: int | None = None, block: bool = True) -> str:
    """Serve the page and return its address. Without `host` or GRADIO_SERVER_NAME, only this computer reaches it."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"])  # no web fonts
    theme.set(  # Gradio's hints and empty checkboxes are too faint to read
        block_info_text_color="*neutral_500",
        block_info_text_color_dark="*neutral_400",
        checkbox_border_color="*neutral_400",
        checkbox_border_color_dark="*neutral_400",
    )
    page.launch(
        server_name=host,
        server_port=port,
        theme=theme,
        css=STYLE,
        max_file_size=MOST_BYTES,
        footer_links=["api"],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        state_session_capacity=SESSIONS,
        prevent_thread_lock=True,
    )
    if block:
        for stop in signal.Signals:
            if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
                signal.signal(stop, signal.default_int_handler)  # stop as for Ctrl+C
        try:
            page.block_thread()
        finally:
            page.storage.close()
    return str(page.local_url)
