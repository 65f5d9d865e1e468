"""A page as one HTML file."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from dualjudge.report.html.blocks import Page
from dualjudge.text import well_formed

_ASSETS = Path(__file__).with_name("assets")
# Each uses only those before it.
_SCRIPTS = ("dom", "weights", "what_if", "pair", "response", "list", "main")

_jinja = Environment(
    loader=FileSystemLoader(_ASSETS),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_jinja.filters["at"] = lambda share: f"{100 * share:.2f}%"
_jinja.filters["kind"] = lambda figure: type(figure).__name__.lower()


def render(page: Page) -> str:
    """Its content security policy lets it load nothing, and run no script but its own."""
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    html = _jinja.get_template("page.html").render(
        page=page,
        style=Markup((_ASSETS / "style.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no "<" in it, no text can close the element that holds it.
        listing=Markup(to_json(page.listing).decode().replace("<", "\\u003c")),
    )
    return well_formed(html)
