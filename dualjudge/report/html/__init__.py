"""`report.html`: one file that works offline. Python draws the figures, and a script the list."""

from dualjudge.report.html.blocks import Page
from dualjudge.report.html.flag_page import flag_page
from dualjudge.report.html.league_page import league_page
from dualjudge.report.html.listing import response_listing
from dualjudge.report.html.pair_listing import judged_listing, pair_listing
from dualjudge.report.html.pair_page import pair_page, rubric_page
from dualjudge.report.html.panel_page import panel_page
from dualjudge.report.html.rendering import render
from dualjudge.report.html.run_cards import cost_card, settings_card

__all__ = [
    "Page",
    "cost_card",
    "flag_page",
    "judged_listing",
    "league_page",
    "pair_listing",
    "pair_page",
    "panel_page",
    "render",
    "response_listing",
    "rubric_page",
    "settings_card",
]
