"""Messages for people. Text from a file or the wire must not reach a terminal as control codes."""

import sys


def printable(text: str) -> str:
    """Escape everything that a terminal would act on instead of show."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
