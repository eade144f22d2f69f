"""Keeping the Markdown parser fast on strangers' text."""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote

_MOST_LAZY_LINES = 4


def bounded(parser: MarkdownIt) -> MarkdownIt:
    """Limit how far `parser` looks ahead in a block quote, and return it.

    Its own rule looks ahead without bound: 16 kB of `>>` and `a` on lines in turn take it 20 s.
    """
    parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return parser


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a block quote, looking only a few lazy lines ahead: lines that continue it without a `>`.

    A paragraph still runs on beyond the lines that are looked at here.
    """
    is_quote = blockquote(state, start, end, True)
    if silent or not is_quote:
        return is_quote
    line, lazy = start + 1, 0
    while line < end and lazy < _MOST_LAZY_LINES and not state.isEmpty(line):
        first_character = state.src[state.bMarks[line] + state.tShift[line]]
        if first_character != ">" or state.sCount[line] < state.blkIndent:
            lazy += 1
        line += 1
    return blockquote(state, start, line, False)
