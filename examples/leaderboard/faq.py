"""An application as a system: any function from a question to its answer."""

ANSWERS = {"capital of australia": "Canberra.", "spider": "Eight."}


def answer(question: str) -> str:
    found = (text for words, text in ANSWERS.items() if words in question.lower())
    return next(found, "Sorry, I don't know.")
