"""Released names of `dualjudge.judging`, `dualjudge.detectors` and `dualjudge.ahp`."""

MODULES = {
    "dualjudge.ahp.scales": "dualjudge.ahp.judgments",
    "dualjudge.detectors.judges": "dualjudge.detectors.inspector",
    "dualjudge.detectors.mentions": "dualjudge.detectors.scores.attribution",
    "dualjudge.detectors.pack_file": "dualjudge.yaml_file",
    "dualjudge.detectors.verdict_words": "dualjudge.detectors.scores.verdict_words",
    "dualjudge.judging.scales": "dualjudge.judging.answers",
}

NAMES = {
    "dualjudge.ahp.crisp": {"lead": "ratio_margin"},
    "dualjudge.yaml_file": {"load": "load_yaml"},
    "dualjudge.detectors.scores.attribution": {
        "is_a_field": "is_field",
        "is_a_verdict": "is_verdict",
        "stands_apart": "stands_alone",
    },
}

MEMBERS = {
    "dualjudge.detectors.inspector": {"Inspector": {"mended": "recovered"}},
    "dualjudge.judging.steps": {"Steps": {"mended": "recovered"}},
}
