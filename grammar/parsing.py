"""What every grammar's parser needs: loading, tokens with spans, and syntax errors in plain words."""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, Tree, UnexpectedToken
from lark.exceptions import VisitError
from lark.lark import PostLex

from srlc.cache import cache_path
from srlc.grammar.diagnostics import InputError, error
from srlc.grammar.source import Source, Span

MAX_NESTING = 50
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")


class _KeepStrayCharacters(PostLex):
    """Lark drops a token that no rule uses, unless a post-lexer asks for it."""

    always_accept = ("STRAY",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@functools.cache
def load_grammar(name: str, starts: tuple[str, ...]) -> Lark:
    """The LALR parser of `NAME.lark`. The grammar must lex every character: see `STRAY` in psl.lark."""
    path = str(Path(__file__).with_name(f"{name}.lark"))
    cache = str(cache_path(f"{name}.parser"))
    postlex = _KeepStrayCharacters()
    return Lark.open(path, start=list(starts), parser="lalr", lexer="basic", postlex=postlex, cache=cache)


def tokenize(grammar: Lark, span: Span, skipped: Sequence[Span] = ()) -> list[Token]:
    """Tokens whose positions count from the start of the source. `skipped` parts, in order, are read as spaces."""
    pieces, place = [], span.start
    for part in skipped:
        pieces += [span.source.text[place : part.start], " " * (part.end - part.start)]
        place = part.end
    text = "".join([*pieces, span.source.text[place : span.end]])
    # Lark.lex would build its lexer anew on every call.
    tokens = list(grammar.parse_interactive(text, grammar.options.start[0]).lexer_thread.lex(None))
    for token in tokens:
        token.start_pos = (token.start_pos or 0) + span.start
    return tokens


def token_span(source: Source, token: Token) -> Span:
    start = token.start_pos or 0
    return Span(source, start, start + len(token))


class Builder(Transformer[Token, Any]):
    """Turns the tokens of one phrase into nodes. Subclasses have a method for each rule of their grammar."""

    grammar_name: str
    start_rules: tuple[str, ...]
    token_names: Mapping[str, str]  # how to speak of each token; those left out are never suggested

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.grammar = load_grammar(self.grammar_name, self.start_rules)

    def at(self, token: Token) -> Span:
        return token_span(self.source, token)

    def hint(self, tokens: Sequence[Token], place: int, expected: Collection[str]) -> str | None:
        """Advice on a syntax error at `tokens[place]`; `place` is past the end if the phrase stops short."""
        return None

    def parse(self, tokens: Sequence[Token], start: str) -> Any:
        try:
            return self.transform(self._tree(tokens, start))
        except VisitError as failure:
            raise failure.orig_exc from None

    def _tree(self, tokens: Sequence[Token], start: str) -> Tree[Token]:
        parser = self.grammar.parse_interactive(start=start)
        depth = place = 0
        try:
            for token in tokens:
                depth += (token in _OPENERS) - (token in _CLOSERS)
                if depth > MAX_NESTING:
                    raise error(f"brackets are nested more than {MAX_NESTING} deep", self.at(token))
                parser.feed_token(token)
                place += 1
            return parser.feed_eof()
        except UnexpectedToken:
            raise self._syntax_error(tokens, start, place) from None

    def _syntax_error(self, tokens: Sequence[Token], start: str, place: int) -> InputError:
        # LALR reduces before it notices an error, so ask a parser that has not seen the bad token.
        parser = self.grammar.parse_interactive(start=start)
        for token in tokens[:place]:
            parser.feed_token(token)
        expected = parser.accepts()
        names = list(dict.fromkeys(name for kind, name in self.token_names.items() if kind in expected))
        wanted = " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "nothing more"
        hint = self.hint(tokens, place, expected)
        if place == len(tokens):
            end = self.at(tokens[-1]).end if tokens else 0
            return error(f"expected {wanted} next", Span(self.source, end, end + 1), hint)
        token = tokens[place]
        if token.type == "STRAY" and not token[0].isalnum():
            return _stray_character(self.at(token), hint)
        if "/*" in self.source.text[max(self.at(token).start - 1, 0) :][:3]:
            return error("this comment is never closed", self.at(token), "end it with `*/`")
        return error(f"expected {wanted}, found `{token}`", self.at(token), hint)


def _stray_character(span: Span, hint: str | None) -> InputError:
    character = span.text
    if character in "'\"":
        return error("this quote is never closed", span, f"end the text with {character} on the same line")
    if span.line_text.lstrip().startswith("```"):
        hint = "remove this Markdown fence, and the one that closes it"
    elif character in "‘’“”„′`´":
        hint = "use straight quotes: ' or \""
    elif character in "–—‐‑":
        hint = "use a plain hyphen: -"
    name = "" if "!" <= character <= "~" else f" ({unicodedata.name(character, f'U+{ord(character):04X}').lower()})"
    return error(f"unexpected character `{character if character.isprintable() else ' '}`{name}", span, hint)
