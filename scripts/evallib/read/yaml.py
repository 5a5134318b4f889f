"""The YAML that people write by hand, since the standard library has no reader for it.

It reads block and flow collections, comments, both kinds of quote, text over several lines, | and >, and a leading
---. JSON is a part of that. Anchors, aliases, tags, complex keys and a second document are refused by name and line.

No scalar is converted, because YAML's own rules turn the ids 007, 1.10 and no into 7, 1.1 and false. The time is
linear in the length of the text.
"""

from __future__ import annotations

import re
from typing import NamedTuple, NoReturn, Union

MAX_LENGTH = 32 * 2**20  # characters
MAX_NESTING = 100

_QUOTE_IT = "if it is text, put the whole value in quotes"
_WRITE_IT_OUT = f"write the value out in full wherever it is used; {_QUOTE_IT}"
_LINE_UP = "indent the keys or items of one block equally, with spaces"
_UNREAD = {
    "&": ("a YAML anchor (&)", _WRITE_IT_OUT),
    "*": ("a YAML alias (*)", _WRITE_IT_OUT),
    "!": ("a YAML tag (!)", f"remove the tag; {_QUOTE_IT}"),
    "?": ("a complex YAML key (?)", f"write it as key: value; {_QUOTE_IT}"),
}
_NULLS = ("~", "null", "Null", "NULL")
_ESCAPED = dict(zip('0abt\tnvfre "/\\N_LP', '\0\a\b\t\t\n\v\f\r\x1b "/\\\x85\xa0\u2028\u2029'))

_WHITE = re.compile(r"[ \t\n]*")
_SPACES = re.compile(" *")
_MARKER = re.compile(r"^(?:---|\.\.\.)(?=[ \t\n])", re.MULTILINE)
_DASH = re.compile(r"-[ \t\n]")
_COLON = re.compile(r"[ \t]*:(?=[ \t\n])")
_NO_PLAIN_START = re.compile(r"[,\[\]{}#&*!|>%@`]|[-?:][ \t\n]")
_PLAIN_END = re.compile(r":[ \t\n]|[ \t]#|\n")
_PLAIN_END_IN_FLOW = re.compile(r":[ \t\n,\[\]{}]|[ \t]#|[\n,\[\]{}]")
_QUOTED = {
    "'": re.compile(r"'([^']*(?:''[^']*)*)'(?!')"),
    '"': re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"', re.DOTALL),
}
_WHITE_RUN = re.compile(r"[ \t\n]{2,}|\n")
_ESCAPE_OR_WHITE_RUN = re.compile(
    r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\n[ \t\n]*|.)|" + _WHITE_RUN.pattern
)
_ENTRY_LINE = re.compile(r"\n( *)(?:- |[\w-]+: )")
_LOOKALIKE = re.compile(r"[- ]{0,200}(?:\w{1,80}：|(?:\w{1,80}:)?[\xa0\u3000])")
_BLOCK_HEADER = re.compile(r"[|>]([1-9][+-]?|[+-][1-9]?|)(?:[ \t]+#.*|[ \t]*)\n")

Value = Union[None, str, list["Node"], dict[str, "Node"]]


class Node(NamedTuple):
    """A value, with the line of its key or its dash. A scalar is its text as written, or None for null or nothing."""

    line: int
    value: Value
    plain: bool = False  # a scalar without quotes, which YAML would allow to be a number or a truth value

    def data(self) -> object:
        """The value as dicts, lists, texts and None."""
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.data() for node in self.value]
        return self.value


class YamlError(ValueError):
    """Text that is not YAML, or that uses a part of YAML which is not read. The line is 0 for the text as a whole."""

    def __init__(self, line: int, cause: str, fix: str) -> None:
        super().__init__(f"line {line}: {cause}. Fix: {fix}.")
        self.line = line
        self.cause = cause
        self.fix = fix


def parse(text: str) -> Node:
    """The one document in the text. Raises YamlError."""
    if len(text) > MAX_LENGTH:
        cause = f"the YAML is over the limit of {MAX_LENGTH:,} characters"
        raise YamlError(0, cause, "write a set of this size as JSONL")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text.endswith("\n"):
        text += "\n"
    return _Parser(text).document()


def _folded(white: str) -> str:
    """White space inside a scalar: one line break becomes a space, and each further one stays."""
    breaks = white.count("\n")
    if breaks == 0:
        return white
    return "\n" * (breaks - 1) or " "


def _folded_lines(lines: list[str]) -> str:
    """The lines under a >. Those that are indented further keep their line breaks."""
    pieces = []
    previous = ""
    blanks = 0
    for line in lines:
        if not line:
            blanks += 1
            continue
        if not previous:
            pieces.append("\n" * blanks)
        elif previous[0] in " \t" or line[0] in " \t":
            pieces.append("\n" * (blanks + 1))
        else:
            pieces.append("\n" * blanks or " ")
        pieces.append(line)
        previous = line
        blanks = 0
    return "".join(pieces)


class _Parser:
    """Recursive descent over a text that ends in a line break.

    A method that reads a block's value starts at its first character, and stops at the first character of whatever
    comes next. `indent` is the column of the collection that holds the value, and -1 at the top.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.counted_to = 0
        self.counted_lines = 1

    # ---- Places ----

    def line(self) -> int:
        """The current line. Each stretch of the text is counted once."""
        self.counted_lines += self.text.count("\n", self.counted_to, self.at)
        self.counted_to = self.at
        return self.counted_lines

    def refuse(self, cause: str, fix: str, at: int | None = None) -> NoReturn:
        place = min(self.at if at is None else at, len(self.text) - 1)
        line = self.text.count("\n", 0, place) + 1
        # A key with such a mark is read as text, which may go wrong only on the line below.
        nearby = self.text[max(place - 1000, 0) : self.text.index("\n", place)].split("\n")[-2:]
        for number, text in enumerate(nearby, line + 1 - len(nearby)):
            if typed := _LOOKALIKE.match(text):
                fix += f'; line {number} has U+{ord(typed[0][-1]):04X} where YAML needs a plain space or ": "'
        raise YamlError(line, cause, fix)

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    def end_of(self, pattern: re.Pattern[str], start: int) -> int:
        match = pattern.match(self.text, start)
        return match.end() if match else start

    def skip(self) -> bool:
        """Pass white space and comments, and say whether a line ended among them."""
        start = self.at
        self.at = self.end_of(_WHITE, start)
        while self.peek() == "#" and self.text[self.at - 1] in " \t\n":
            self.at = self.end_of(_WHITE, self.text.index("\n", self.at))
        return self.text.find("\n", start, self.at) >= 0

    def column(self) -> int:
        """The current column; -1 at the end of the text, which thus closes every block."""
        if self.at == len(self.text):
            return -1
        start = self.text.rfind("\n", 0, self.at) + 1
        if self.text.find("\t", start, self.at) >= 0:
            self.refuse("a tab indents this line, which YAML does not allow", "indent with spaces")
        return self.at - start

    def end_line(self) -> None:
        if not self.skip():
            fix = "end the line here; if the value is text, put all of it in one pair of quotes"
            self.refuse("more text follows a closing quote or bracket", fix)

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            cause = f"the YAML is nested deeper than the limit of {MAX_NESTING} levels"
            self.refuse(cause, "flatten or remove that value")

    # ---- The document ----

    def document(self) -> Node:
        self.skip()
        while self.peek() == "%":
            if not self.text.startswith("%YAML ", self.at):
                self.refuse("a YAML directive (%) is not read", "remove the line")
            self.at = self.text.index("\n", self.at)
            self.skip()
        marked = self.text.startswith("---", self.at) and bool(_MARKER.match(self.text, self.at))
        if marked:
            self.at += 3
        self.drop_ending()
        node = self.value(0, -1, 0, may_open=not marked)
        if self.at < len(self.text):
            self.refuse("this line belongs to no key or list above it", _LINE_UP)
        return node

    def drop_ending(self) -> None:
        """Cut the text at the next --- or ..., which ends a document even inside quotes."""
        start = self.at
        ending = _MARKER.search(self.text, start)
        if not ending:
            return
        self.at = ending.start()
        while marker := _MARKER.match(self.text, self.at):
            self.at = marker.end()
            self.skip()
        if self.at < len(self.text):
            fix = "keep one document in the file, with its records as the items of one list"
            self.refuse("several YAML documents in one file are not read", fix, ending.start())
        self.text = self.text[: ending.start()]
        self.at = start

    # ---- Blocks ----

    def value(self, line: int, indent: int, depth: int, may_open: bool, after_key: bool = False) -> Node:
        """What follows a key or a dash on `line`. With `may_open`, a block may start on that same line."""
        below = self.skip()
        line = line or self.line()
        if below or may_open:
            column = self.column()
            dashed = _DASH.match(self.text, self.at)
            # A list may stand as far left as its key.
            if dashed and (column > indent or (column == indent and after_key)):
                return Node(line, self.sequence(column, depth + 1))
            if column <= indent:
                return Node(line, None)
            if self.at_key():
                return Node(line, self.mapping(column, depth + 1))
        if self.peek() in ("|", ">"):
            return Node(line, self.block_scalar(indent))
        node = self.inline(line, indent, depth, _PLAIN_END)
        if _COLON.match(self.text, self.at):
            self.refuse('a value holds ": ", which YAML takes for the end of a key', f"{_QUOTE_IT}; or else {_LINE_UP}")
        self.end_line()
        return node

    def sequence(self, column: int, depth: int) -> list[Node]:
        self.check_depth(depth)
        items = []
        while self.continues(column) and _DASH.match(self.text, self.at):
            line = self.line()
            self.at += 1
            items.append(self.value(line, column, depth, may_open=True))
        return items

    def mapping(self, column: int, depth: int) -> dict[str, Node]:
        self.check_depth(depth)
        members: dict[str, Node] = {}
        while self.continues(column):
            line = self.line()
            if not self.at_key():
                if not _DASH.match(self.text, self.at):
                    self.check_plain_start(_PLAIN_END)
                self.refuse("this line stands among keys, and has none", f"write it as key: value, and {_LINE_UP}")
            key = self.key(members, _PLAIN_END)
            self.at = self.end_of(_COLON, self.at)
            members[key] = self.value(line, column, depth, may_open=False, after_key=True)
        return members

    def continues(self, column: int) -> bool:
        """Whether the block at that column has another entry."""
        found = self.column()
        if found > column:
            self.refuse("this line does not line up with the keys or items above it", _LINE_UP)
        return found == column

    def at_key(self) -> bool:
        """Whether a scalar on one line stands here, and then a colon."""
        if pattern := _QUOTED.get(self.peek()):
            quoted = pattern.match(self.text, self.at, self.text.index("\n", self.at))
            return bool(quoted and _COLON.match(self.text, quoted.end()))
        if _NO_PLAIN_START.match(self.text, self.at):
            return False
        return self.text[self.plain_end(_PLAIN_END)] == ":"

    def key(self, members: dict[str, Node], ends: re.Pattern[str]) -> str:
        start = self.at
        if self.peek() in _QUOTED:
            key = self.quoted(-1)
        else:
            self.check_plain_start(ends)
            key = self.plain_line(ends)
            if key == "<<":
                self.refuse("a YAML merge key (<<) is not read", "write the merged keys out in full")
        if key in members:
            cause = f"the key {key[:80]!r} is repeated (first on line {members[key].line})"
            self.refuse(cause, "keep one of them; each record of a list starts with a dash", start)
        return key

    # ---- Flow collections: [a, b] and {a: b} ----

    def inline(self, line: int, indent: int, depth: int, ends: re.Pattern[str]) -> Node:
        """A value in brackets, in quotes or plain. This stops just after it."""
        first = self.peek()
        if first == "[":
            return Node(line, self.flow_sequence(depth + 1))
        if first == "{":
            return Node(line, self.flow_mapping(depth + 1))
        if first in _QUOTED:
            return Node(line, self.quoted(indent))
        text = self.plain(indent, ends)
        return Node(line, None if text in _NULLS else text, plain=True)

    def flow_sequence(self, depth: int) -> list[Node]:
        self.check_depth(depth)
        opening = self.at
        items = []
        while self.next_in_flow(opening, "]"):
            start = self.at
            item = self.inline(self.line(), -1, depth, _PLAIN_END_IN_FLOW)
            self.skip()
            if self.peek() == ":":  # [a: b] is short for [{a: b}]
                if isinstance(item.value, (list, dict)) or self.text.find("\n", start, self.at) >= 0:
                    self.refuse_unclosed(opening, "]")
                self.check_depth(depth + 1)
                self.at = start
                pair: dict[str, Node] = {}
                self.flow_member(pair, depth + 1)
                item = Node(item.line, pair)
            items.append(item)
        return items

    def flow_mapping(self, depth: int) -> dict[str, Node]:
        self.check_depth(depth)
        opening = self.at
        members: dict[str, Node] = {}
        while self.next_in_flow(opening, "}"):
            self.flow_member(members, depth)
        return members

    def flow_member(self, members: dict[str, Node], depth: int) -> None:
        line = self.line()
        key = self.key(members, _PLAIN_END_IN_FLOW)
        members[key] = Node(line, None)
        self.skip()
        if self.peek() == ":":
            self.at += 1
            self.skip()
            if self.peek() not in ("", ",", "]", "}"):
                members[key] = self.inline(line, -1, depth, _PLAIN_END_IN_FLOW)

    def next_in_flow(self, opening: int, closer: str) -> bool:
        """Pass the opening bracket or a comma, and say whether an entry follows. If not, pass the closing bracket."""
        self.skip()
        if self.at == opening or self.peek() == ",":
            self.at += 1
            self.skip()
            if self.peek() not in ("", closer):
                return True
        if self.peek() != closer:
            self.refuse_unclosed(opening, closer)
        self.at += 1
        return False

    def refuse_unclosed(self, opening: int, closer: str) -> NoReturn:
        first = self.text.count("\n", 0, opening) + 1
        cause = f"the {self.text[opening]} on line {first} needs a comma or its {closer} before this"
        self.refuse(cause, "check the commas and brackets, and put quotes around any text that holds one")

    # ---- Scalars ----

    def check_plain_start(self, ends: re.Pattern[str]) -> None:
        # In brackets, readers disagree on whether a ? with no space after it opens a complex key.
        if _NO_PLAIN_START.match(self.text, self.at) or (ends is _PLAIN_END_IN_FLOW and self.peek() in ("?", ":")):
            first = self.peek()
            if first in _UNREAD:
                name, fix = _UNREAD[first]
                self.refuse(f"{name} is not read", fix)
            self.refuse(f'YAML does not allow "{first}" to start a key or a value here', _QUOTE_IT)

    def plain_end(self, ends: re.Pattern[str]) -> int:
        end = ends.search(self.text, self.at)
        return end.start() if end else len(self.text)

    def plain_line(self, ends: re.Pattern[str]) -> str:
        text = self.text[self.at : self.plain_end(ends)].rstrip(" \t")
        self.at += len(text)
        return text

    def plain(self, indent: int, ends: re.Pattern[str]) -> str:
        """Text without quotes. It goes on over the lines that are indented further than its key or dash."""
        self.check_plain_start(ends)
        pieces = [self.plain_line(ends)]
        while True:
            following = self.end_of(_WHITE, self.at)
            line_start = self.text.rfind("\n", self.at, following) + 1
            if not line_start or self.end_of(_SPACES, line_start) - line_start <= indent:
                break
            if self.text[following : following + 1] in ("", "#") or ends.match(self.text, following):
                break
            pieces.append(_folded(self.text[self.at : following]))
            self.at = following
            pieces.append(self.plain_line(ends))
        return "".join(pieces)

    def quoted(self, indent: int) -> str:
        quote = self.peek()
        match = _QUOTED[quote].match(self.text, self.at)
        # An open quote would swallow the records below it, as far as the next quote.
        if not match or any(len(spaces) <= indent for spaces in _ENTRY_LINE.findall(match[1])):
            self.refuse(f"the quote {quote} is not closed", "close it, and indent the further lines of its text")
        if quote == "'":
            text = _WHITE_RUN.sub(lambda white: _folded(white[0]), match[1]).replace("''", "'")
        else:
            text = _ESCAPE_OR_WHITE_RUN.sub(self.unescaped, match[1])
            if "\\u" in match[1]:  # JSON spells a rare character as two escapes
                text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        self.at = match.end()
        return text

    def unescaped(self, match: re.Match[str]) -> str:
        """What an escape or a run of white space stands for between double quotes."""
        found = match[0]
        if found[0] != "\\":
            return _folded(found)
        if found[1] == "\n":
            return "\n" * (found.count("\n") - 1)
        if len(found) > 2:
            return chr(int(found[2:], 16))
        if found[1] not in _ESCAPED:
            fix = "double the backslash, or use single quotes"
            self.refuse(f"a backslash before {found[1]!r} is no YAML escape", fix, self.at + 1 + match.start())
        return _ESCAPED[found[1]]

    def block_scalar(self, indent: int) -> str:
        """The lines under | or >. A + keeps all the line breaks at their end, a - none, and otherwise one stays."""
        header = _BLOCK_HEADER.match(self.text, self.at)
        if not header:
            self.refuse(
                f'text follows the "{self.peek()}" that opens a block', f"start it on the next line; {_QUOTE_IT}"
            )
        self.at = header.end()
        if digit := header[1].strip("+-"):
            margin = max(indent, 0) + int(digit)
        else:
            margin = max(indent + 1, 1, self.first_margin())
        lines = self.lines_from(margin)
        self.skip()
        body = "\n".join(lines)
        text = _folded_lines(lines) if header[0][0] == ">" else body.rstrip("\n")
        if "+" in header[1]:
            blanks = len(body) - len(body.rstrip("\n"))
            return text + "\n" * (blanks + bool(lines))
        return text + "\n" if text and "-" not in header[1] else text

    def first_margin(self) -> int:
        """The indentation of the first line with text, or of a longer empty one above it."""
        above = self.text[self.at : self.end_of(_WHITE, self.at)].partition("\t")[0]
        return max(map(len, above.split("\n")))

    def lines_from(self, margin: int) -> list[str]:
        """The lines that are empty or indented as far as the margin, without that indentation."""
        lines = []
        while self.at < len(self.text):
            end = self.text.index("\n", self.at)
            line = self.text[self.at : end]
            if line[:margin].strip(" "):
                break
            lines.append(line[margin:])
            self.at = end + 1
        return lines
