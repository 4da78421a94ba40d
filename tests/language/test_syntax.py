"""The lexer and the parser."""

import ast
import random

import pytest
from front_end import compiled

import tyval as tv
from tyval._base import errors
from tyval._base.errors import Source
from tyval._base.limits import Limits
from tyval._language.syntax import parse, tree
from tyval._language.types.base import Type


def closing(text):
    return parse(Source(text)).closing


def bracketed(expr):
    """The tree as text with every operator in parentheses."""
    match expr:
        case tree.Name():
            return expr.name
        case tree.Constant():
            return repr(expr.value)
        case tree.Unary():
            return f"({expr.symbol} {bracketed(expr.operand)})"
        case tree.Binary():
            return f"({bracketed(expr.left)} {expr.symbol} {bracketed(expr.right)})"
        case tree.As():
            return f"({bracketed(expr.left)} as {expr.type.base.name})"
        case tree.Conditional():
            return f"({bracketed(expr.then)} if {bracketed(expr.condition)} else {bracketed(expr.otherwise)})"
    return f"({bracketed(expr.left)} {' '.join(f'{symbol} {bracketed(right)}' for symbol, right in expr.steps)})"


def test_precedence_is_pythons():
    rng = random.Random(0)
    operators = [*["+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "<", "==", "in"], "not in", "if c else"]
    for turn in range(600):
        # Python flattens `a and b and c`, and a bitwise operator between comparisons is refused.
        symbols = rng.choices(operators if turn % 2 else [*operators[:9], "&", "|", "^"], k=4)
        symbols += rng.sample(["and", "or", "and not"], turn % 2)
        rng.shuffle(symbols)
        text = "a" + "".join(f" {symbol} {rng.choice(['', '', '-', '~'])}b" for symbol in symbols)
        assert ast.dump(ast.parse(bracketed(closing(text)))) == ast.dump(ast.parse(text))


def test_as_binds_between_sign_and_product():
    assert bracketed(closing("a * -b ** 2 as u8 as f32 + c")) == "((a * (((- (b ** 2)) as u8) as f32)) + c)"


@pytest.mark.parametrize(
    "text", ["1_000", "0xFF", "0o17", "0b101", "1.", ".5", "1e3", "1_0.2_5E-1", "2j", "1.5e+2J", "0", "0e999", "()",
             r"'a\n\x41\u00e9\U0001F600\'\\\0'", r"b'\xff\n'", "'{x}'", "'#'", "''", '""', ],
)  # fmt: skip
def test_literals_are_pythons(text):
    value, expected = closing(text).value, ast.literal_eval(text)
    assert value == expected and type(value) is type(expected)


def test_templates():
    pieces = closing('''"a{{ {j['}']} }}{x + 1}"''').items
    assert [piece.value for piece in pieces[::2]] == ["a{ ", " }"]
    assert bracketed(pieces[3]) == "(x + 1)" and closing('"{{}}"').value == "{}"
    assert isinstance(closing("f'{x}'"), tree.Template)


@pytest.mark.parametrize(
    "text, names",
    [
        ("b + a * b + pi", "b a"),
        ("type + input * output - fn(match) - extern + static + sum(f32)", "type input output match extern static f32"),
        ("match - 1 + match[0]", "match"),
        ("match (match, a) { (match, b) => match + b + c }", "match a c"),
        ("match -a { _ => 1 }", "a"),
        ("input a: f32[N]; extern w: f32; y := a * N * w + c; output o := y", "c"),
        ("{ a := a + 1; a } + b", "a b"),
        ("cast(x, f16) + sum(t, acc=f32) + reg(f64x2, a, b)[0]", "x t a b"),
        ("fold(t, z, f) + map(u, lambda e: e * g)", "t z u g"),
        ("fn cast(a: u8, b: u8) -> u8 = a + hidden; cast(x, y)", "x y"),
        ("type T = A | B(u8); (A, B(n), j.member)", "n j"),
        ('"{a} {b.c}" + `if` + `x``y`', "a b if x`y"),
        ("\ufeff# note\r\nv := (a +\r\n b)  # more\r\n\r\nv + \\\n größe\r\n", "a b größe"),
    ],
)
def test_free_names(text, names):
    assert parse(Source(text)).free_names == tuple(names.split())


def test_constant_and_declared_names():
    parsed = parse(Source("input inf: f64; nan + inf + pi"))
    assert (parsed.constant_names, parsed.declared_inputs) == (("nan", "pi"), ("inf",))


def test_layout():
    compiled("""
        type Shape =
            | Dot
            | Square(f64)
        fn area(
            s: Shape,
        ) -> f64 =
            abs(match s {
                Dot => 0
                Square(a) => {
                    b := a
                    a * b
                },
            })
        area(Dot);;
    """)


@pytest.mark.parametrize(
    "text, column, words",
    [
        ("", 1, "expected an expression"),
        ("1 +", 4, "the end of the text"),
        ("a +\nb", 4, "parentheses"),
        ("f(a, (b)", 2, "never closed"),
        ("a b", 3, "an operator"),
        ("a && b", 3, "`and`"),
        ("a || b", 3, "`or`"),
        ("!a", 1, "`not`"),
        ("a = 1", 3, "`:=`"),
        ("a ? b : c", 3, "x if condition else y"),
        ("a > 1 & b < 2", 5, "parentheses, or write `and`"),
        ("a is None | b is None", 6, "write `or`"),
        ("a is 1", 6, "only None"),
        ("a + not b", 5, "expected an expression"),
        ('"[0-9]{5}"', 7, "single quotes"),
        ('"a}"', 3, "no partner"),
        ('"{a!a}"', 4, "!s"),
        ("'abc\\'", 1, "not closed"),
        (r"'\d'", 2, "not an escape"),
        (r"'\ud800'", 2, "surrogate"),
        ("`a", 1, "never closed"),
        ("007", 1, "leading zeros"),
        ("1x", 1, "not a number"),
        ("a \0", 3, "an operator"),
        ("a := 1; a := 2; a", 9, "already bound"),
        ("a := 1", 7, "`output`"),
        ("a; b", 1, "only the last"),
        ("output a := 1; a", 16, "not both"),
        ("match a { None => 1 }", 11, "is None"),
        ("type T = a | B; 1", 10, "capital"),
        ("input a: f32[]; a", 10, "needs a dimension"),
        ("f(a=1, 2)", 8, "cannot follow"),
    ],
)
def test_parse_errors(text, column, words):
    with pytest.raises(errors.ParseError) as caught:
        parse(Source(text))
    assert words in caught.value.message and (caught.value.line, caught.value.column) == (1, column)


@pytest.mark.parametrize(
    "text, error", [("9" * 10**6, "LimitError"), ("1e999", "ConversionError"), ("1e-999", "ConversionError")], ids=len
)
def test_numerals_out_of_range(text, error):
    with pytest.raises(getattr(errors, error)):
        parse(Source(text))


NESTED = [
    ("(", ")"),
    ("-", ""),
    ("sin(", ")"),
    ("{", "}"),
    ("a ** ", ""),
    ("a if p else {", "}"),
    ("match p { _ => ", "}"),
]


@pytest.mark.parametrize("opening, closer", NESTED)
def test_nesting_is_allowed_up_to_the_limit(opening, closer):
    types = {"a": "f64", "p": "bool"}
    compiled(opening * 200 + "a" + closer * 200, types)
    with pytest.raises(errors.LimitError) as caught:
        parse(Source(opening * 201 + "a" + closer * 201))
    assert caught.value.field == "nesting"


def test_the_limit_on_source_counts_bytes():
    parse(Source("'éé'"), Limits(source_bytes=6))
    with pytest.raises(errors.LimitError):
        parse(Source("'éé'"), Limits(source_bytes=5))


def test_any_text_gives_a_module_or_an_error():
    rng = random.Random(0)
    pieces = [
        "a",
        "p",
        "1",
        "2.5",
        "'x'",
        '"{a}"',
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        ",",
        ":",
        ":=",
        "=",
        "=>",
        "->",
        ";",
        "\n",
        "+",
        "-",
        "**",
        "<",
        "==",
        "&",
        ".",
        "...",
        "?",
        "if",
        "else",
        "not",
        "in",
        "is",
        "None",
        "as",
        "u8",
        "match",
        "lambda",
        "fn",
        "type",
        "input",
        "output",
        "extern",
        "A",
        "_",
        "|",
        "sum",
        "map",
        "`",
        "'",
        '"',
        "\\",
        "#",
        "\x00",
        "�",
    ]
    for _ in range(5000):
        try:
            compiled(" ".join(rng.choices(pieces, k=rng.randint(1, 7))), {"a": "u8[?]", "p": "bool"})
        except errors.Error as error:
            assert error.line is not None


@pytest.mark.parametrize(
    "text, name",
    [
        ("float32[M+N, 2*(N+1), ?]", "f32[M + N, 2 * N + 2, ?]"),
        ("(int, (string,), ())", "(i64, (str,), unit)"),
        ("(u8, f16)[7 / 2]", "(u8[3], f16[3])"),
    ],
)
def test_types_from_text(text, name):
    assert str(Type(text)) == name and Type(name) is Type(text)


@pytest.mark.parametrize(
    "text, error", [("f32[", "ParseError"), ("f32[1 - 2]", "ShapeError"), ("(u8, f33)", "UnknownName")]
)
def test_bad_types(text, error):
    with pytest.raises(getattr(errors, error)):
        Type(text)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_comment_ends_with_its_line(ending):
    assert tv.evaluate(f"output a := 1 # one{ending}output b := (2 # two{ending}+ 3)") == {"a": 1, "b": 5}
