"""Users' names, made fit to draw in a plot or on a picture."""

import textwrap
from unicodedata import east_asian_width


def one_line(name: str) -> str:
    """Line breaks, control codes and a file name's undecodable bytes are spelled out, as in Python."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def wrapped(name: str, letters: int) -> str:
    """Never cut short, since a grid's names differ only at their ends."""
    wide = any(east_asian_width(letter) == "W" for letter in name)
    return textwrap.fill(one_line(name), letters // 2 if wide else letters)
