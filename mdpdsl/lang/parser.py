"""Logical lines to syntax trees, with Lark."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import lark

from mdpdsl.diagnostics import Diagnostic, Source, Span, SpecError
from mdpdsl.files import cache_file
from mdpdsl.lang.lines import logical_lines
from mdpdsl.lang.syntax import KEYWORDS, Node
from mdpdsl.lang.syntax_errors import explain

MOST_NESTING = 500
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="})
_FIRST_WORDS = re.compile(r"(\w*)\s*(\w*)")

# A long listing is nearly all lines of these shapes, and Lark would take twenty times as long over them.
# The terms of a `plain_edge` are left as text, and parsed only if they are more than a number.
_NAME = r"(?!when\b)(?:[A-Za-z_][A-Za-z0-9_]*|0|[1-9][0-9]*)"
_TERM = r"[-+*/.%()\w ]*?[.%)\w]"
_EDGE = rf"(?P<edge>(?:({_TERM}) *(?:: *({_TERM}) *)?)?-> *({_NAME}))"
_PLAIN_HEADER = re.compile(rf"(state|action) +({_NAME})(?: +(?=1 *:|->){_EDGE})?", re.ASCII)
_PLAIN_EDGE = re.compile(rf"(?!(?i:{'|'.join(KEYWORDS)})\b){_EDGE}", re.ASCII)


@cache
def _lark() -> lark.Lark:
    cached = cache_file(f"grammar-{lark.__version__}-{sys.implementation.cache_tag}.pickle")
    lark.logger.disabled = True  # it would log a traceback for a cache that it cannot read or write
    return lark.Lark(
        Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"),
        parser="lalr",
        start=["statement", "edge", "expr"],
        propagate_positions=True,
        cache=str(cached),
    )


def parse(source: Source, found: list[Diagnostic]) -> Iterator[Node]:
    """The statements. One with a mistake is of kind `broken`, with its first two words as args."""
    for span in logical_lines(source):
        text = span.text
        if plain := _PLAIN_EDGE.fullmatch(text):
            yield Node("plain_edge", span, plain.groups()[1:])
        elif (plain := _PLAIN_HEADER.fullmatch(text)) and (plain[1] == "action" or not plain["edge"]):
            word = Node("NAME", Span(source, span.start + plain.start(2), span.start + plain.end(2)), (), plain[2])
            yield Node(plain[1], span, (Node("name", word.span, (word,)), None, None))
            if plain["edge"]:
                yield Node("plain_edge", Span(source, span.start + plain.start("edge"), span.end), plain.groups()[3:])
        elif text[0] == "|":
            yield Node("row", span)
        else:
            try:
                yield parse_statement(span)
            except SpecError as error:
                found += error.diagnostics
                yield Node("broken", span, _FIRST_WORDS.findall(text)[0])


def parse_statement(span: Span) -> Node:
    """A line that begins with a keyword may still be an edge, as in `state == 1 -> stay`."""
    keyword = _FIRST_WORDS.findall(span.text)[0][0].casefold() in KEYWORDS
    return _parse(span, ["statement", "edge"] if keyword else ["edge"])._replace(span=span)


def parse_expression(source: Source) -> Node:
    return _parse(Span(source, 0, len(source.text)), ["expr"])


def _parse(span: Span, starts: list[str]) -> Node:
    failures = []
    for start in starts:
        try:
            return _node(_lark().parse(span.text, start=start), span, 0)
        except lark.UnexpectedInput as error:
            at_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
            offset = span.end - span.start if at_end else error.pos_in_stream or 0
            expected = getattr(error, "accepts", None) or getattr(error, "allowed", None) or ()
            failures.append((offset, set(expected)))
    is_edge = len(starts) == 1 or "->" in span.text
    raise SpecError([explain(span, *max(failures if is_edge else failures[:1], key=lambda f: f[0]))])


def _node(tree: Any, line: Span, depth: int) -> Node:
    if isinstance(tree, lark.Token):
        span = Span(line.source, line.start + (tree.start_pos or 0), line.start + (tree.end_pos or 0))
        if tree.type == "NAME" and not re.sub("[\u200c\u200d]", "", tree).isidentifier():
            raise SpecError.of(f"`{tree}` is not a name", span, "a name has letters, digits and `_`")
        is_text = tree.type in ("STRING", "SYMBOL", "NAME")
        return Node(tree.type, span, (), str(tree) if is_text else tree.translate(_PLAIN_SIGNS))
    meta = tree.meta
    span = line if meta.empty else Span(line.source, line.start + meta.start_pos, line.start + meta.end_pos)
    if depth > MOST_NESTING:
        raise SpecError.of(
            f"this expression is nested more than {MOST_NESTING} deep",
            line,
            "use a list and `sum` or an index in place of a long chain",
        )
    args = [None if child is None else _node(child, line, depth + 1) for child in tree.children]
    return Node(str(tree.data), span, tuple(args))
