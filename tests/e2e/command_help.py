"""The commands and options that `ductile --help` and its kin list."""

import re
from dataclasses import dataclass

from harness import Ductile


@dataclass(frozen=True)
class Help:
    text: str

    @property
    def options(self) -> set[str]:
        terms = re.findall(r"^  (-\S+(?: -\S+)*)", self.text, re.MULTILINE)
        return set(re.findall(r"-[\w-]+", " ".join(terms)))


def read_helps(ductile: Ductile, *menu: str) -> dict[tuple[str, ...], Help]:
    """By the words that name a command, such as ("pool", "start")."""
    text = ductile.run(*menu, "--help").stdout
    listing = re.search(r"^Commands:\n((?:  .*\n)+)", text, re.MULTILINE)
    if not listing:
        return {menu: Help(text)}
    helps = {}
    for line in listing[1].splitlines():
        helps |= read_helps(ductile, *menu, line.split()[0])
    return helps
