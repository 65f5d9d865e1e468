"""Released names of `dualjudge.runs`, `dualjudge.report` and `dualjudge.tasks`."""

_FUNCTIONS = "dualjudge.compat.report_functions"

MODULES = {
    "dualjudge.report.html": "dualjudge.compat.html",
    **{
        f"dualjudge.report.html.{module}": "dualjudge.compat.html"
        for module in ("blocks", "listing", "rendering", "run_cards")
    },
    **{
        f"dualjudge.report.{module}": _FUNCTIONS
        for module in (
            *("estimate_summary", "flag_summary", "league", "league_formats"),
            *("outcomes", "pair_summary", "panel_summary", "tables"),
        )
    },
    "dualjudge.report.spreadsheet": "dualjudge.report.render.spreadsheet",
    "dualjudge.report.terminal": "dualjudge.report.render.terminal",
    "dualjudge.runs.files": "dualjudge.files",
    "dualjudge.runs.ledger": "dualjudge.runs.usage_log",
    "dualjudge.runs.saved_view": "dualjudge.runs.tracking.saved_view",
    "dualjudge.runs.ui_server": "dualjudge.runs.tracking.ui_server",
    "dualjudge.tasks.task": "dualjudge.tasks.base",
}

_RESUMING = {"follow_data": "sync_with_data", "reached": f"{_FUNCTIONS}.reached"}
NAMES = {
    "dualjudge.report": {
        name: f"{_FUNCTIONS}.{name}"
        for name in (
            *("League", "calibration_metrics", "checks_table", "flag_metrics", "flags_csv"),
            *("gate", "labels_csv", "league_csv", "league_markdown", "records_table"),
            *("show_calibration", "show_estimate", "show_flags", "show_league", "show_rubrics"),
            *("show_verdicts", "tracked_metrics", "verdicts_csv"),
        )
    },
    "dualjudge.report.audit": {"contests": "arm_comparisons"},
    "dualjudge.report.wording": {"contest": "comparison", "measured": "with_interval"},
    "dualjudge.runs": {"Ledger": "UsageLog", **_RESUMING},
    "dualjudge.runs.resuming": _RESUMING,
    "dualjudge.runs.usage_log": {"Ledger": "UsageLog"},
    "dualjudge.tasks.settings": {"without_secrets": "dualjudge.redaction.without_secrets"},
}

MEMBERS = {
    "dualjudge.runs.loop": {"work_through": {"account": "session", "mended": "recovered"}},
}
