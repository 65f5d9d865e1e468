"""The systems that a user compares: prompts, models and applications, and how to get their answers.

`definitions.py` reads which systems there are, `joining.py` gives each question the answers in
their files, and `generators.py` asks the models and functions that have not answered yet.
"""

from dualjudge.systems.definitions import System, read_systems, system_of
from dualjudge.systems.generators import Generator
from dualjudge.systems.joining import Joined, join
from dualjudge.systems.questions import Answer, Question
from dualjudge.systems.recorded import Column, RecordedFile

__all__ = [
    "Answer",
    "Column",
    "Generator",
    "Joined",
    "Question",
    "RecordedFile",
    "System",
    "join",
    "read_systems",
    "system_of",
]
