r"""Removes what is only typography, so that `$\left(−½\right)$` becomes `(- \frac{1}{2} )`."""

import re
import unicodedata
from collections.abc import Callable

from rungwise.grading.english import words
from rungwise.grading.limits import MAX_ANSWER_CHARS, UnreadableError
from rungwise.grading.spoken import to_symbols

Rule = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

GREEK = dict(
    zip(
        "αβγδεθλμρστφωΔΩ",
        [
            "alpha",
            "beta",
            "gamma",
            "delta",
            "epsilon",
            "theta",
            "lambda",
            "mu",
            "rho",
            "sigma",
            "tau",
            "phi",
            "omega",
            "Delta",
            "Omega",
        ],
        strict=True,
    )
)
_CHARACTERS = str.maketrans(
    dict.fromkeys("−–—‐‑‒", "-")
    | dict.fromkeys("×·⋅∙∗✕", "*")
    | dict.fromkeys("÷⁄∕", "/")
    | dict.fromkeys("º˚", "°")
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff`“”✅✓✔□∎。", "")
    | {"⩽": "≤", "≦": "≤", "⩾": "≥", "≧": "≥", "∶": ":", "∣": "|", "′": "'", "’": "'", "″": "''"}
    | {"Ø": "∅", "ℝ": r"\mathbb{R}", "ℤ": r"\mathbb{Z}", "ℕ": r"\mathbb{N}", "、": ",", "≃": "≈"}
    | {"〈": "⟨", "〉": "⟩", "¢": " cents "}
    | {letter: f"\\{name} " for letter, name in GREEK.items()}
)

# Commands that are another spelling of a character or of a plainer command.
_SPELLINGS = {
    "": "left right middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr "
    "displaystyle textstyle scriptstyle limits bf rm it large Large small hline ! checkmark",
    " ": "quad qquad enspace thinspace space newline , ; : > ( ) [ ] therefore",
    "*": "cdot times ast",
    "/": "div",
    "≤": "le leq leqslant leqq",
    "≥": "ge geq geqslant geqq",
    "≠": "ne neq",
    "<": "lt",
    ">": "gt",
    "≈": "approx simeq sim",
    "≡": "equiv",
    "±": "pm",
    "∓": "mp",
    "∞": "infty",
    "π": "pi",
    "∪": "cup bigcup",
    "∩": "cap",
    "∖": "setminus backslash smallsetminus",
    "∈": "in",
    "∅": "emptyset varnothing empty",
    "|": "mid vert lvert rvert",
    "⟨": "langle",
    "⟩": "rangle",
    "⌊": "lfloor",
    "⌋": "rfloor",
    "⌈": "lceil",
    "⌉": "rceil",
    "[": "lbrack",
    "]": "rbrack",
    ":": "colon",
    "√": "surd",
    "∠": "angle measuredangle",
    "%": "%",
    "°": "circ degree textdegree",
    "¤": "$ textdollar dollar",
    "£": "pounds",
    "€": "euro",
    "...": "dots ldots cdots",
    " or ": "lor vee",
    " and ": "land wedge",
    " mod ": "pmod bmod mod",
    r"\{": "lbrace",
    r"\}": "rbrace",
    r"\frac ": "dfrac tfrac cfrac nicefrac sfrac",
    r"\binom ": "dbinom tbinom",
    r"\overline ": "bar",
    r"\phi ": "varphi",
    r"\epsilon ": "varepsilon",
    "l": "ell",
}
_COMMANDS = {name: plain for plain, names in _SPELLINGS.items() for name in names.split()}
_COMMANDS[" "] = " "
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")

_STYLES = words(
    """text textbf textit textrm textsf texttt textnormal textup mbox hbox emph mathrm mathbf
    mathit mathsf mathtt mathnormal boldsymbol bm operatorname underline boxed fbox framebox num"""
)
_GROUPING = re.compile(r"\\([A-Za-z]+) ?\{|\\.|[{}]")


def _rules(*rules: tuple[str, str | Callable[[re.Match[str]], str]]) -> list[Rule]:
    return [(re.compile(pattern), replacement) for pattern, replacement in rules]


def _plain(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0])


_UNICODE = _rules(
    (
        "[⁰¹²³⁴-⁹]{1,9}[⁄/][₀-₉]+|[¼-¾⅐-⅞]",
        lambda m: " \\frac{%s}" % re.sub("[⁄/]", "}{", _plain(m)),
    ),
    ("[⁰¹²³⁴-⁹⁺⁻⁽⁾ⁿⁱˣᵏᵐ]+", lambda m: f"^{{{_plain(m)}}}"),
    ("[₀-₉₊₋ₙₖ]+", lambda m: f"_{{{_plain(m)}}}"),
    (r"(?:\d[\u0304\u0305])+", lambda m: f"\\overline{{{m[0][::2]}}}"),
    (r"(\d)\u0307", r"\\dot{\1}"),
    ("[①-⑳]", lambda m: f" {_plain(m)},"),
)
_MARKUP = _rules(
    (r"<sup>([^<]*)</sup>", r"^{\1}"),
    (r"<sub>([^<]*)</sub>", r"_{\1}"),
    (r"</?(?:b|i|u|p|em|strong|code|span|math)>", ""),
    (r"(?<![\w)}]) ?\*\*(?! [\d(])|\*\*(?! ?[-\w({\\])", " "),
    (r"\\\\(?=[a-zA-Z]{2})(?!.*\\end)", r"\\"),
    (r"\\(?:[hv]space\*?|[hv]?phantom|color|textcolor|tag|label) ?\{[^{}]*\}", " "),
    (r"\\(?:begin|end)\{(?:equation|align|aligned|gather|gathered|displaymath)\*?\}", " "),
    (r"\\\\ ?\[[\d.]+ ?[a-z]{2}\]", r"\\\\"),
    (r"\\(?:left|right)\.", ""),
    (r"\\not ?=|!=(?<=[a-z ]!=)|=/=", "≠"),
    (r"(?<=\d)(?:,\\! ?|\{,\} ?|\\[, ;] ?)(?=\d{3}(?!\d))", ""),
    (r"(?<=\d)\{,\}(?=\d)", "."),
    (r"\{([:,.])\}", r"\1"),
)
_DOMAIN_WORD = (
    r"(?:[a-zA-Z]|is|are|an|any|some|all|arbitrary|real|positive|integers?|numbers?|constants?|in"
    r"|and|mathbb)\b"
)
_IDIOMS = _rules(
    (r"\^ ?(?:\{ ?[°o] ?\}|°)|(?<=\d)\^o\b", "°"),
    (r"(?:°|\bdegrees?) ?(?:C|[Cc]elsius)\b", "° celsius"),
    (r"(?:°|\bdegrees?) ?(?:F|[Ff]ahrenheit)\b", "° fahrenheit"),
    (
        r"° ?(\d+) ?'(?: ?([\d.]+) ?(?:''|\"))?",
        lambda m: f" deg {m[1]} arcminute {m[2] or 0} arcsecond",
    ),
    (r"(?<=\d) ?(?:\^ ?\{ ?(?:st|nd|rd|th) ?\}|(?:\^ ?)?(?:st|nd|rd|th)\b)", ""),
    (r"(?i)(?<![a-z])([ap])\. ?m\b\.?", r" \1m"),
    (r"(?i)\b(?:12(?::00)? )?noon\b", "12:00 pm"),
    (r"(?i)\b(?:12(?::00)? )?midnight\b", "12:00 am"),
    (r"(?i)(?<=\d) o'? ?clock", ":00"),
    (r"(?i)(?<=\d) in the (?:(morning)|afternoon|evening)", lambda m: " am" if m[1] else " pm"),
    (r"(?<=[A-Za-z]{2})\.(?= |\^|$)", ""),
    (r"\+/?-(?<=/-)|^\+-", "±"),
    (r"<=|=<", "≤"),
    (r">=", "≥"),
    (r"\*\*", "^"),
    (r"(?<=\d) [xX] (?=\d)|(?<=\d)x(?=10\^)", "*"),
    (r"(?<=[)\]}]) ?[Uu] ?(?=[(\[{]|\\\{)", "∪"),
    (r"\( ?(?:or|i\.e\.?,?) ([^()]*)\)$", r" or \1"),
    (r"\( ?(?:≈|~|=|about|approx\w*|roughly) ?([^()]*)\)$", r" ≈ \1"),
    (r",? (?:or |which is )?(?:about|approx\w*|roughly|≈)(?= ?-?[\d.])", " ≈"),
    (r"\( ?((?:mod|base) \w+|in base \w+|[A-Za-z]{3,}(?: [a-z]+){0,5}) ?\)$(?<![a-z]pi\))", r" \1"),
    (r"(?<=[\dA-F]) (?:in )?base[ -]?(\d+)", r"_{\1}"),
    (r"(?<=\d) in binary\b", "_2"),
    (r"(?<![\w^])(\d+) ?(?:C|choose) ?(\d+)\b(?!_)", r"\\binom{\1}{\2}"),
    (r"^(?:\{ ?\})?[_^]\{?(\w+)\}? ?([CP]) ?_\{?(\w+)\}?", r"\2(\1,\3)"),
    (r"\bC_\{?(\d+)\}?\^\{?(\d+)\}?", r"C(\1,\2)"),
    (r"(?i)^(?:all|any|every) reals?(?: numbers?| values?)?(?: of)?(?: x)?\b", r"\\mathbb{R}"),
    (r"(?<=\{R\}) (?:except|other than)(?: for)? (?:[a-z] ?=)?(.{1,99})", r"∖\\{\1\\}"),
    (r"\\mathbb ?\{? ?R(?: ?\})?|^R(?= ?[\\∖] ?\\?\{)", "ℝ"),
    (r"(?<=ℝ) ?(?:-(?= ?\\?\{))?(?= ?\\?\{)", "∖"),
    (rf",? (?:for (?:all|any|every|some)|where) (?:{_DOMAIN_WORD}|[ ,∈ℝ\\{{}}]){{1,40}}$", ""),
    (r"(?:, ?| for | \( ?)[a-z] ?∈ ?(?:\\mathbb ?)?\{?Z\}? ?\)?$", ""),
)
_ESCAPED_BY_ACCIDENT = re.compile("\x0c(?=rac)|\x08(?=oxed|egin|inom)|\t(?=ext|imes)|\r(?=ight)")
_ESCAPES = {"\x0c": r"\f", "\x08": r"\b", "\t": r"\t", "\r": r"\r"}


def normalise(text: str) -> str:
    text = _unwrap_parentheses(text.strip(" \n"))
    if len(text) > MAX_ANSWER_CHARS:
        raise UnreadableError
    # A string literal that was not raw has turned the \f of \frac into a form feed.
    text = _ESCAPED_BY_ACCIDENT.sub(lambda m: _ESCAPES[m[0]], text)
    text = _rewrite(" ".join(text.split()), _MARKUP)
    text = to_symbols(" ".join(_drop_styles(text).split()))
    if not text.isascii():
        text = _rewrite(text, _UNICODE).translate(_CHARACTERS)
        text = unicodedata.normalize("NFKC", text).translate(_CHARACTERS)
    text = _COMMAND.sub(lambda m: _COMMANDS.get(m[1], m[0]), text)
    if text.count("$") == 1:
        text = re.sub(r"\$(?=\.?\d)", "¤", text)
    text = " ".join(text.replace("$", " ").replace("~", " ").split())
    if len(text) > MAX_ANSWER_CHARS:
        raise UnreadableError
    text = text.strip(" ,;")
    if text.endswith(".") and not text.endswith(".."):
        text = text[:-1].rstrip()
    return _rewrite(text, _IDIOMS).strip()


def _rewrite(text: str, rules: list[Rule]) -> str:
    for pattern, replacement in rules:
        if pattern.search(text):
            text = pattern.sub(replacement, text)
    return text


def _drop_styles(text: str) -> str:
    r"""Replaces each `\textbf{...}` and its like with its content, between spaces."""
    styled: list[bool] = []

    def replace(match: re.Match[str]) -> str:
        if match[0] == "}":
            return " " if styled and styled.pop() else "}"
        if match[1] or match[0] == "{":
            styled.append(match[1] in _STYLES)
        return " " if match[1] in _STYLES else match[0]

    return _GROUPING.sub(replace, text)


def _unwrap_parentheses(text: str) -> str:
    """Turns `(((7)))` into `(7)`, at any depth."""
    for opening, closing in ("()", "{}"):
        depth = min(len(text) - len(text.lstrip(opening)), len(text) - len(text.rstrip(closing)))
        core = text[depth : len(text) - depth]
        if depth > 1 and opening not in core and closing not in core:
            return opening + core + closing
    return text
