"""The tags with which models open and close their reasoning, and end their turn."""

import re

_REASONING_TAG = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
REASONING_START = re.compile(
    rf"(?<![`'\"])(?:<{_REASONING_TAG}>|\[THINK\]|<\|channel>thought|\u25c1think\u25b7"
    r"|<\|begin_of_thought\|>|<\|START_THINKING\|>)|<\|channel\|>analysis",
    re.IGNORECASE,
)
REASONING_END = re.compile(
    rf"</{_REASONING_TAG}>|\[/THINK\]|<channel\|>|\u25c1/think\u25b7"
    r"|<\|end_of_thought\|>|<\|END_THINKING\|>|assistantfinal"
    r"|<\|channel\|>final(?: ?<\|constrain\|>\w+)?(?:<\|message\|>)?",
    re.IGNORECASE,
)
REASONING_MARKER = re.compile(
    # The lookahead has each marker's first character, and makes a search several times faster.
    rf"(?=[<\[\u25c1a])(?:(?P<start>{REASONING_START.pattern})|{REASONING_END.pattern})",
    re.IGNORECASE,
)
END_OF_TURN = re.compile(r"<\|(?:return|end|im_end|eot_id)\|>|<turn\|>|<end_of_turn>")
