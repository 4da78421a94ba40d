"""Random regular expressions, texts that they are likely to match, and what Python's `re` makes of them."""

import re
import warnings

ALPHABETS = ["ab", "ab", "abc \n", "aAb1_ .\n", "aéÉ٣ \n😀", "sSkKiIßΣ\u017f\u212a\u1e9e\u0130\u0131\u03c3\u03c2"]
SETS = [
    ".",
    r"\w",
    r"\W",
    r"\d",
    r"\D",
    r"\s",
    r"\S",
    "[ab]",
    "[^a]",
    "[^k-s]",
    r"[^\W\d]",
    r"[\s1-9é]",
    "[À-ž]",
    "[^k-s]",
]
TESTS = ["^", "$", r"\b", r"\B", r"\A", r"\Z"]
QUANTIFIERS = ["*", "*", "+", "?", "{2}", "{,2}", "{1,3}", "{2,}", "{0}"]
OPENINGS = ["(", "(", "(", "(?:", "(?:", "(?i:", "(?-i:", "(?s:", "(?m:"]
FLAGS = [""] * 6 + ["(?i)", "(?i)", "(?m)", "(?s)", "(?a)", "(?ai)", "(?ms)"]


def draw_pattern(rng, alphabet):
    def choice(depth):
        return "|".join(series(depth) for _ in range(rng.choice([1, 1, 1, 2, 2, 3])))

    def series(depth):
        return "".join(item(depth) for _ in range(rng.choice([0, 1, 1, 2, 2, 3])))

    def item(depth):
        kind = rng.random()
        if kind < 0.12:
            return rng.choice(TESTS)
        if kind < 0.45 and depth:
            atom = rng.choice(OPENINGS) + choice(depth - 1) + ")"
        else:
            atom = rng.choice(SETS) if kind < 0.65 else re.escape(rng.choice(alphabet))
        return atom + (rng.choice(QUANTIFIERS) + rng.choice(["", "", "?"]) if rng.random() < 0.45 else "")

    return rng.choice(FLAGS) + choice(rng.choice([1, 2, 2, 3]))


def draw_texts(rng, alphabet, count, longest=6):
    """Longer ones could take `re` for ever."""
    return ["".join(rng.choices(alphabet, k=rng.randint(0, longest))) for _ in range(count)]


def compiled(pattern):
    """None if `re` refuses it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return re.compile(pattern)
        except (re.error, OverflowError, ValueError):
            return None


def every_group(expression):
    """A replacement that shows the place of each match, and its groups."""
    return "<" + "|".join(f"\\g<{group}>" for group in range(expression.groups + 1)) + ">"


def answers(expression, text):
    """Whether there is a match, the last group of the first, the text with `every_group` for each, and their last."""
    found, last = expression.search(text), expression.groups
    replaced = expression.sub(every_group(expression), text)
    return bool(found), found and found[last], replaced, [each[last] or "" for each in expression.finditer(text)]
