"""The report of `task=grade`: of one set of responses in `scores.py`, and of systems."""
