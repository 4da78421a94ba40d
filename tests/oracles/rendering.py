"""The source text of the reference evaluator's trees."""

from oracles.reference import DECIMALS, ENUM, Sum

_POLICIES = {"raise": "checked", "wrap": "wrapping", "saturate": "saturating"}


def type_text(type_):
    if isinstance(type_, str):
        return type_
    return type_.name if isinstance(type_, Sum) else _listed(map(type_text, type_))


def program_text(sums, functions, bindings, outputs):
    lines = []
    for sum_ in sums:
        constructors = (_constructed(name, [*map(type_text, fields)]) for name, fields in sum_.constructors)
        lines.append(f"type {sum_.name} = {' | '.join(constructors)}")
    for name, (params, result, body) in functions.items():
        declared = _listed(f"{param}: {type_text(type_)}" for param, type_ in params.items())
        lines.append(f"fn {name}{declared} -> {type_text(result)} = {text(body)}")
    lines += ["output " * (target in outputs) + _binding(target, value) for target, value in bindings]
    return "\n".join(lines)


def _listed(parts):
    return f"({', '.join(parts)})"


def _constructed(name, parts):
    return name + _listed(parts) if parts else name


def _binding(target, value):
    return f"{target if isinstance(target, str) else _listed(target)} := {text(value)}"


def _pattern(pattern):
    kind, content, *parts = pattern
    if kind in ("bind", "literal"):
        return content if kind == "bind" else repr(content)
    return _constructed(content or "", [*map(_pattern, parts)])


def text(tree):
    kind, type_, attr = tree.kind, tree.type, tree.attr
    args = [text(arg) for arg in tree.args]
    match kind:
        case "literal" if type_ in DECIMALS and attr is not None:
            return f"({attr:f} as {type_})"
        case "literal" if type_ == "datetime" and attr is not None:
            return f"('{attr}' as datetime)"
        case "time":
            return attr.format(*[f"({arg})" for arg in args])
        case "decimal":
            return f"(round({args[0]} {attr[0]} {args[1]}, {DECIMALS[type_][1]}, rounding='{attr[1]}') as {type_})"
        case "literal":
            return repr(attr) if isinstance(attr, bool | str) and type_ != ENUM else f"({attr!r} as {type_text(type_)})"
        case "weak":
            return f"({attr!r})"
        case "name":
            return attr
        case "as":
            return f"({args[0]} as {type_})"
        case "if":
            return f"({args[1]} if {args[0]} else {args[2]})"
        case "and" | "or" | "logic" | "compare":
            return f"({args[0]} {attr or kind} {args[1]})"
        case "not":
            return f"(not {args[0]})"
        case "is_none":
            return f"({args[0]} is None)"
        case "operation" if attr[0] in ("neg", "~"):
            return f"({attr[0].replace('neg', '-')}{args[0]})"
        case "operation":
            return attr[0] + _listed(args) if attr[0].isalpha() else f"({args[0]} {attr[0]} {args[1]})"
        case "policy":
            return _POLICIES[attr] + _listed(args)
        case "tuple" | "construct" | "call":
            return _constructed(attr or "", args)
        case "pack":
            return f"[{', '.join(args)}]"
        case "list":
            return "list_of" + _listed(args)
        case "member":
            return f"record(a={args[0]}, b={args[1]}).a"
        case "first" | "exists":
            clauses = f"{args[2]} for {attr} in {args[0]} if {args[1]}"
            return f"[{clauses}].get(0)" if kind == "first" else f"any({clauses})"
        case "field" | "element" | "item":
            return f"{args[0]}[{attr if kind == 'field' else args[1]}]"
        case "block":
            return f"({{ {'; '.join([*(_binding(*binding) for binding in attr), *args])} }})"
        case "match":
            arms = (f"{_pattern(pattern)} => {arm}" for pattern, arm in zip(attr, args[1:], strict=True))
            return f"(match {args[0]} {{ {', '.join(arms)} }})"
        case "map" | "fold" | "scan" | "iterate":
            args[-1] = f"lambda {', '.join(attr)}: {args[-1]}"
            if kind == "map" and tree.args[0].kind == "arange":
                kind, args[0] = "tabulate", text(tree.args[0].args[0])
    return kind + _listed(args)
