"""The Analytic Hierarchy Process, crisp and fuzzy. Pure arithmetic on NumPy."""

from dualjudge.ahp.crisp import CR_LIMIT, consistency_ratio, crisp_margin, crisp_weights
from dualjudge.ahp.fuzzy import fuzzy_margin, fuzzy_triangles, fuzzy_weights, triangle
from dualjudge.ahp.judgments import Judgment
from dualjudge.ahp.repair import Edit, Repair, repair
from dualjudge.ahp.scales import Scale

__all__ = [
    "CR_LIMIT",
    "Edit",
    "Judgment",
    "Repair",
    "Scale",
    "consistency_ratio",
    "crisp_margin",
    "crisp_weights",
    "fuzzy_margin",
    "fuzzy_triangles",
    "fuzzy_weights",
    "repair",
    "triangle",
]
