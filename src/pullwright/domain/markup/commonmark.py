"""A Markdown parser for strangers' text."""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote

_MOST_LAZY_LINES = 4


def bounded(parser: MarkdownIt) -> MarkdownIt:
    """Its own rule for quotes looks ahead without bound: 16 kB of `>>` and `a` on lines in turn take it 20 s."""
    parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return parser


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A paragraph still runs on past the lines that are looked at here."""
    is_quote = blockquote(state, start, end, True)
    if silent or not is_quote:
        return is_quote
    line, lazy = start + 1, 0
    while line < end and lazy < _MOST_LAZY_LINES and not state.isEmpty(line):
        lazy += state.src[state.bMarks[line] + state.tShift[line]] != ">" or state.sCount[line] < state.blkIndent
        line += 1
    return blockquote(state, start, line, False)
