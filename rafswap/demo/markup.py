"""The HTML of a tab. It holds no text of a visitor's: the script adds that as text."""

import json
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import NamedTuple

STATIC = Path(__file__).with_name("static")


class Example(NamedTuple):
    name: str
    photos: tuple[str, str]  # the source's or the reference's, and the target's
    faces: tuple[int, ...] = ()  # of the target, by default the largest


def photo_box(label: str, key: str) -> str:
    return f'<div class="photo" data-key="{key}" data-label="{label}"></div>'


def slider(name: str, label: str, most: float) -> str:
    field = f'<input type="range" id="{name}" name="{name}" min="0" max="{most}" step="0.05" value="1">'
    return f'<div class="slider"><label for="{name}">{label}</label>{field}<span aria-hidden="true">1</span></div>'


def choices(legend: str, name: str, values: Iterable[str], several: bool) -> str:
    """Checkboxes that are all ticked, or radio buttons of which the first is."""
    kind = "checkbox" if several else "radio"
    ticks = {value: " checked" * (several or not number) for number, value in enumerate(values)}
    fields = (f'<label><input type="{kind}" name="{name}" value="{one}"{ticks[one]}>{one}</label>' for one in ticks)
    return f'<fieldset class="choices"><legend>{legend}</legend>{"".join(fields)}</fieldset>'


def colour_pickers(legend: str, shades: Mapping[str, tuple[str, str]]) -> str:
    """For each key, its name and its first colour. A colour counts once its box is ticked."""
    fields = (
        f'<span class="shade"><label><input type="checkbox" name="shades" value="{key}">{name}</label>'
        f'<input type="color" name="{key}_shade" value="{colour}" aria-label="Colour of the {name}"></span>'
        for key, (name, colour) in shades.items()
    )
    return f'<fieldset class="choices"><legend>{legend}</legend>{"".join(fields)}</fieldset>'


def folded(summary: str, *content: str) -> str:
    return f'<details><summary>{summary}</summary><div class="folded">{"".join(content)}</div></details>'


def more_photos(role: str, same: str) -> str:
    hint = f"Add {role} photos of {same} from other sides, or of others for the target's other faces."
    return f'<p class="hint">{hint}</p><div class="photos small more"></div>'


def example_button(example: Example, paths: Mapping[str, str]) -> str:
    content = escape(json.dumps({"paths": [paths[photo] for photo in example.photos], "faces": example.faces}))
    face = f'<span><img alt=""><img alt=""></span>{example.name}'
    return f'<button type="button" aria-label="Example: {example.name}" data-example="{content}">{face}</button>'


def editor_markup(name: str, role: str, controls: str, examples: list[Example], paths: Mapping[str, str]) -> str:
    return (
        (STATIC / "editor.html")
        .read_text("utf-8")
        .format(
            style=(STATIC / "editor.css").read_text("utf-8"),
            photos=photo_box(role.title(), "source") + photo_box("Target", "target"),
            examples="".join(example_button(example, paths) for example in examples),
            controls=controls,
            action={"swap": "Swap", "makeup": "Apply makeup"}[name],
        )
    )
