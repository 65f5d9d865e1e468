"""A report as one HTML file that works offline. Python draws the figures, and a script the list."""

import base64
import hashlib
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pydantic_core import to_json

from dualjudge.data import shuffled
from dualjudge.report.blocks import Report
from dualjudge.report.listing import Listing, Row
from dualjudge.text import counted, well_formed

# However long the run is, its page stays within these.
MAX_ITEMS = 2000
MAX_BYTES = 16_000_000
_MAX_FAILED = 100

_ASSETS = Path(__file__).with_name("assets")
# Each script uses only those before it.
_SCRIPTS = ("dom", "weights", "what_if", "pair", "response", "fields", "list", "main")

_jinja = Environment(
    loader=FileSystemLoader(_ASSETS),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_jinja.filters["at"] = lambda share: f"{100 * share:.2f}%"
_jinja.filters["quoted"] = lambda text: quote(well_formed(text))
_jinja.filters["kind"] = lambda block: type(block).__name__


def render_html(report: Report) -> str:
    return render_page(report, list_data(report.listing) if report.listing else None)


def render_page(report: Report, listed: Row | None) -> str:
    """The page's content security policy lets it load nothing, and run no script but its own."""
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    html = _jinja.get_template("page.html").render(
        report=report,
        unit=listed and listed["unit"],
        style=Markup((_ASSETS / "style.css").read_text("utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With every "<" escaped, no text can close the element that holds this JSON.
        listing=Markup(to_json(listed).decode().replace("<", "\\u003c")),
    )
    return well_formed(html)


def list_data(listing: Listing[Any, Any]) -> Row:
    """Every item that was reached, or else some that failed and a random sample of the others."""
    records, unit = listing.records, listing.unit
    reached = {item.id: index for index, item in enumerate(listing.items) if item.id in records}
    drawn = shuffled(reached, seed=0)
    failed = [id_ for id_ in drawn if id_ in listing.failed]
    others = (id_ for id_ in drawn if id_ not in listing.failed)
    entries: dict[str, Row] = {}
    bytes_left = MAX_BYTES
    for id_ in chain(failed[:_MAX_FAILED], others, failed[_MAX_FAILED:]):
        entry = listing.page_entry(listing.items[reached[id_]], records[id_])
        encoded = to_json(entry)
        bytes_left -= len(encoded) + len("u003c") * encoded.count(b"<")
        if bytes_left < 0 or len(entries) == MAX_ITEMS:
            break
        entries[id_] = entry
    which = f"All {counted(len(entries), unit)} that the run reached."
    if len(entries) < len(reached):
        errors = sum(id_ in entries for id_ in failed)
        and_failed = f", and {errors:,} of the {len(failed):,} with one" if failed else ""
        which = (
            f"The figures cover all {counted(len(reached), unit)}. This list holds "
            f"{len(entries) - errors:,} drawn at random from those with no error{and_failed}. "
            "verdicts.csv has every one."
        )
    items = [entries[id_] for id_ in reached if id_ in entries]
    return {"view": listing.view, "unit": unit, "which": which, "items": items} | (
        listing.page_context()
    )
