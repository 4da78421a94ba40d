"""A stack machine written in tyval, specialised on its bytecode until no interpreter is left."""

import numpy as np

import tyval as tv

MACHINE = """
type Op = Push(f64) | Load | Add | Mul | Dup | Swap | Drop | JumpIfBelow(f64, i64) | Halt

input code: Op[N]
input x: f64

# The stack is four values, the top one first.
fn run[N](static code: Op[N], static pc: i64, x: f64, stack: (f64, f64, f64, f64)) -> f64 = {
    (a, b, c, d) := stack
    match code[pc] {
        Push(value) => run(code, pc + 1, x, (value, a, b, c)),
        Load => run(code, pc + 1, x, (x, a, b, c)),
        Add => run(code, pc + 1, x, (b + a, c, d, 0)),
        Mul => run(code, pc + 1, x, (b * a, c, d, 0)),
        Dup => run(code, pc + 1, x, (a, a, b, c)),
        Swap => run(code, pc + 1, x, (b, a, c, d)),
        Drop => run(code, pc + 1, x, (b, c, d, 0)),
        JumpIfBelow(limit, target) => run(code, target, x, stack) if a < limit else run(code, pc + 1, x, stack),
        Halt => a,
    }
}

run(code, 0, x, (0, 0, 0, 0))
"""


def assemble(text):
    """Bytecode from text such as "Load; Push 2; Mul; Halt"."""
    return [tv.Variant(name, *map(float, operands)) for name, *operands in map(str.split, text.split(";"))]


def main():
    machine = tv.compile(MACHINE)
    x = np.linspace(1, 3, 5)
    for title, text in (
        ("A polynomial is straight-line code", "Push 3; Load; Mul; Push 2; Add; Load; Mul; Push 1; Add; Halt"),
        ("A backward jump is a loop", "Load; Push 2; Mul; Push 1; Add; JumpIfBelow 100 1; Halt"),
    ):
        code = assemble(text)
        made = machine.specialize({"code": code})
        source = made.program.to_source()
        print(f"# {title}: {text}\n# {made.usage.variants} variants\n{source}")
        assert "match" not in source and "code" not in source
        assert np.array_equal(made.program(x), machine(code, x))
        print(f"# On {x}: {made.program(x)}\n")


if __name__ == "__main__":
    main()
