"""What differs between databases: quoting, casts and literals."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from sqlglot import exp

from rocfuse.common.errors import RocfuseError, check_choice
from rocfuse.common.wording import quoted
from rocfuse.encoding.column import BLANKS, SIGMAS

_NUMBER = "^[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{{1,3}})?|inf|infinity)$"
# Capitals that are not the upper case of their own lower case, such as the Turkish dotted I.
_IRREGULAR = "\u0130\u01c5\u01c8\u01cb\u01f2\u03f4\u1e9e\u2126\u212b"


@dataclass(frozen=True)
class Dialect:
    name: str
    text_type: str
    double: str
    bigint: str
    char: str
    as_number: str
    """A column {c}, whose folded text is {t}, as a double. NULL or NaN if it is no number."""
    drop_columns: str = ""
    """The word that takes columns out of *. Without one, the work goes in a scalar subquery."""
    fence: str = ""
    """Stops the planner from copying a step's expressions into every place that uses them."""

    def identifier(self, name: str) -> str:
        if "\0" in name or not name:
            raise RocfuseError(f"SQL cannot name {quoted(name)}. Rename it.")
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        if "\0" in text:
            raise RocfuseError(f"SQL cannot hold the value {quoted(text)}. Clean it and fit again.")
        if self.name == "postgres" and "\\" in text:  # means the same under any server setting
            return "E" + exp.Literal.string(text.replace("\\", "\\\\")).sql(self.name)
        return exp.Literal.string(text).sql(self.name)

    def number(self, value: float) -> str:
        """A literal that the database reads as exactly this double or integer."""
        if isinstance(value, int):
            return str(value)
        if math.isinf(value):
            sign = "-" * (value < 0)
            ends = {"sqlite": f"{sign}9e999", "mysql": f"{sign}1.7976931348623157e308"}
            return ends.get(self.name, f"CAST('{sign}Infinity' AS {self.double})")
        if self.name == "sqlite":
            return _exact_in_sqlite(value)
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def folded(self, column: str, words: list[str]) -> str:
        """The column as the library reads a word: trimmed, and in lower case."""
        text = f"CAST({column} AS {self.text_type})"
        for blank in BLANKS:
            using = " USING utf16" * (self.name == "mysql")
            text = f"REPLACE({text}, {self.char}({ord(blank)}{using}), ' ')"
        for capital in _IRREGULAR:
            if capital.lower() in "".join(words):
                text = self._replaced(text, capital, capital.lower())
        text = f"LOWER(TRIM({text}))"
        if SIGMAS[1] in "".join(words):
            text = self._replaced(text, *SIGMAS)
        if self.name == "postgres" and (letters := "".join(sorted(_cased("".join(words))))):
            text = f"TRANSLATE({text}, {self.string(letters.upper())}, {self.string(letters)})"
        return text

    def _replaced(self, text: str, old: str, new: str) -> str:
        return f"REPLACE({text}, {self.string(old)}, {self.string(new)})"

    def is_one_of(self, text: str, words: list[str]) -> str:
        if self.name == "mysql":  # its usual collations take e and é for the same letter
            text = f"CAST({text} AS BINARY)"
        if self.name == "duckdb":  # it plans a join for each IN, which takes long with hundreds
            return " OR ".join(f"{text} = {self.string(word)}" for word in words)
        tests = [f"{text} IN ({', '.join(map(self.string, words))})"]
        if self.name == "sqlite":  # its LOWER knows only ASCII
            tests += [f"{text} GLOB {self.string(_either_case(w))}" for w in words if _cased(w)]
        return " OR ".join(tests)


def _cased(text: str) -> set[str]:
    return {c for c in text if not c.isascii() and c.upper() != c and c.upper().lower() == c}


def _either_case(word: str) -> str:
    return "".join(
        f"[{c}{c.upper()}]" if _cased(c) else f"[{c}]" if c in "*?[" else c for c in word
    )


def _exact_in_sqlite(value: float) -> str:
    """SQLite can misread a decimal by one bit. It divides and multiplies exactly."""
    decimal = Fraction(repr(value))
    if max(abs(decimal.numerator), decimal.denominator) <= 2**53:
        whole = decimal.denominator == 1
        return f"{decimal}.0" if whole else f"({decimal.numerator}.0/{decimal.denominator})"
    mantissa, exponent = math.frexp(value)
    steps, rest = divmod(abs(exponent - 53), 60)
    factors = "".join(f"{'*' if exponent > 53 else '/'}{2**n}" for n in [60] * steps + [rest])
    return f"(CAST({int(mantissa * 2**53)} AS REAL){factors})"


_NOT_NAN = "NULLIF(TRY_CAST({c} AS DOUBLE), CAST('NaN' AS DOUBLE))"
_DIALECTS = [
    Dialect("duckdb", "VARCHAR", "DOUBLE", "BIGINT", "CHR", _NOT_NAN, "EXCLUDE"),
    Dialect(
        "sqlite", "TEXT", "REAL", "INTEGER", "CHAR",
        "CASE WHEN TYPEOF({c}) IN ('integer', 'real') THEN CAST({c} AS REAL) "
        "WHEN {t} GLOB '*[0-9]*' AND {t} NOT GLOB '*[^0-9.e+-]*' AND {t} NOT GLOB '*[0-9.][+-]*' "
        "THEN CAST({t} AS REAL) END",
        fence=" LIMIT -1 OFFSET 0",
    ),
    Dialect(
        "postgres", "TEXT", "DOUBLE PRECISION", "BIGINT", "CHR",
        "CASE WHEN CAST(PG_TYPEOF({c}) AS TEXT) = 'boolean' THEN CAST({t} = 'true' AS INTEGER) "
        f"WHEN {{t}} !~ '{_NUMBER}' THEN NULL "
        "WHEN CAST(PG_TYPEOF({c}) AS TEXT) = 'real' THEN CAST({t} AS REAL) "
        "ELSE CAST({t} AS DOUBLE PRECISION) END",
        fence=" OFFSET 0",
    ),
    Dialect("spark", "STRING", "DOUBLE", "BIGINT", "CHR", _NOT_NAN, "EXCEPT"),
    Dialect(
        "mysql", "CHAR", "DOUBLE", "SIGNED", "CHAR",
        f"CASE WHEN {{t}} REGEXP '{_NUMBER}' THEN CAST({{c}} AS DOUBLE) END",
        fence=" LIMIT 1",
    ),
    Dialect("bigquery", "STRING", "FLOAT64", "INT64", "CHR", "SAFE_CAST({t} AS FLOAT64)", "EXCEPT"),
    Dialect(
        "snowflake", "VARCHAR", "DOUBLE", "BIGINT", "CHR",
        "CASE WHEN TRY_TO_DOUBLE({t}) <> 'NaN' THEN "
        "COALESCE(AS_DOUBLE(TO_VARIANT({c})), TRY_TO_DOUBLE({t})) END",
        "EXCLUDE",
    ),
]  # fmt: skip
DIALECTS = {dialect.name: dialect for dialect in _DIALECTS}


def dialect_named(name: str) -> Dialect:
    name = str(name).lower().replace("postgresql", "postgres")
    check_choice("dialect", name, tuple(DIALECTS))
    return DIALECTS[name]
