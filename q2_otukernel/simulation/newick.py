"""Newick trees, read straight into arrays."""

import re
from collections.abc import Iterator

import numpy as np
from q2_types.tree import NewickFormat
from qiime2.plugin import Plugin

from q2_otukernel.common.text import read_text
from q2_otukernel.core.errors import InputError, quoted
from q2_otukernel.core.simulation.tree import Tree

# A quoted name, a plain name or number, or any one sign.
_TOKEN = re.compile(r"'(?:[^']|'')*'|[^\s(),:;'\[\]]+|\S")
_BRACKET = re.compile(r"[\[\]]")
_SIGNS = frozenset("(),:;'[]")


def parse_newick(text: str) -> Tree:
    """Read one tree. Names are kept as typed, and a missing length is 0."""
    names, parents, lengths = [""], [0], [0.0]
    # What a node may still get, in order: children, a name, a length, or only its end.
    node, stage = 0, "children"
    tokens = _tokens(text)
    for token in tokens:
        if (token == "(" and stage == "children") or (token == "," and node):
            parents.append(node if token == "(" else parents[node])
            node, stage = len(names), "children"
            names.append("")
            lengths.append(0.0)
        elif token == ")" and node:
            node, stage = parents[node], "name"
        elif token == ":" and stage != "end":
            lengths[node], stage = _length(next(tokens, "")), "end"
        elif token not in _SIGNS and stage in ("children", "name"):
            names[node] = token[1:-1].replace("''", "'") if token[0] == "'" else token
            stage = "length"
        elif token == ";" and not node and next(tokens, None) is None:
            return Tree(names, np.array(parents), np.array(lengths))
        else:
            last = next(filter(None, reversed(names)), "")
            raise InputError(
                f"Give one whole Newick tree: {quoted([token])} is out of place, somewhere "
                f"after the name {quoted([last])}."
            )
    raise InputError("Give one whole Newick tree: this one ends before its semicolon.")


def _tokens(text: str) -> Iterator[str]:
    """Yield all but white space and comments, which may hold further comments."""
    position = 0
    while token := _TOKEN.search(text, position):
        position, depth = token.end(), int(token[0] == "[")
        if not depth:
            yield token[0]
        while depth:
            if not (bracket := _BRACKET.search(text, position)):
                comment = quoted([text[token.start() :]])
                raise InputError(f"Give one whole Newick tree: no ']' closes {comment}.")
            position, depth = bracket.end(), depth + (1 if bracket[0] == "[" else -1)


def _length(text: str) -> float:
    try:
        return float(text)
    except ValueError as error:
        raise InputError(
            f"Write the tree's branch lengths as numbers. Found {quoted([text])}."
        ) from error


def _read(data: NewickFormat) -> Tree:
    return parse_newick(read_text(str(data)))


def register(plugin: Plugin) -> None:
    plugin.register_transformer(_read)
