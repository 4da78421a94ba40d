"""The parser for declarations and whole programs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import ParseError
from tyval._language.syntax.expressions import ExpressionParser
from tyval._language.syntax.tokens import MODULES, is_name, require_distinct
from tyval._language.syntax.tree import (
    Binary,
    Declared,
    Expr,
    FunctionDeclaration,
    Name,
    Parsed,
    TypeDeclaration,
    WrittenType,
    bound_names,
)

if TYPE_CHECKING:
    from tyval._base.errors import Source

CONSTANT_NAMES = frozenset(("pi", "inf", "nan", *MODULES))


class ProgramParser(ExpressionParser):
    __slots__ = ("aliases", "type_names")

    aliases: set[str]
    """The declared names of types that are no sums."""
    type_names: set[str]
    """What has been written as a type's name since the latest `fn`."""

    def program(self, source: Source) -> Parsed:
        parsed = Parsed(source)
        tokens, self.type_names = self.tokens, set()
        if "fn" in source.text:
            # A function may be called before it is declared, and it hides a built-in of the same name.
            self.functions = {tokens[at + 1].strip("`") for at, token in enumerate(tokens) if token == "fn"}
        if "type" in source.text:
            declared = [at + 1 for at, token in enumerate(tokens) if token == "type" and tokens[at + 2] == "="]
            self.own_types = {tokens[at] for at in declared}
            self.aliases = {tokens[at] for at in declared if not self._opens_sum(at + 2)}
        self.skip_separators()
        while self.token:
            self._statement(parsed)
            self.end_statement()
        self._require_outputs(parsed)
        self._resolve_names(parsed)
        return parsed

    def _statement(self, parsed: Parsed) -> None:
        word = self.token if is_name(self.tokens[self.at + 1]) else ""
        if word == "input":
            self.advance()
            name, type_ = self._annotated()
            parsed.inputs.append(Declared(name, type_, self._closed_expression() if self.accept("=") else None))
        elif word == "extern":
            self.advance()
            if self.token == "fn" and is_name(self.tokens[self.at + 1]):
                parsed.functions.append(self._function(is_extern=True))
            else:
                parsed.externs.append(Declared(*self._annotated()))
        elif word == "fn":
            parsed.functions.append(self._function(is_extern=False))
        elif word == "type":
            parsed.types.append(self._type())
        elif parsed.closing:
            raise ParseError(
                "only the last statement may be a bare expression; bind this one with `name := ...`",
                parsed.closing.span,
            )
        elif self.token == "output" and (word or self.opens_binding(self.at + 1)):
            self.advance()
            parsed.bindings.append(self.binding(is_output=True))
        elif self.opens_binding(self.at):
            parsed.bindings.append(self.binding())
        else:
            parsed.closing = self.expression()

    def written_type(self) -> WrittenType:
        written = super().written_type()
        if isinstance(written.base, Name):
            self.type_names.add(written.base.name)
        return written

    def _annotated(self) -> tuple[Name, WrittenType]:
        name = self.name()
        if not self.accept(":"):
            raise self.unexpected("`:` and a type")
        return name, self.written_type()

    def _closed_expression(self) -> Expr:
        """An expression that cannot see inputs, so that its names are not the program's free names."""
        used, self.used = self.used, {}
        self.skip_newlines()
        body = self.expression()
        self.used = used
        return body

    def _function(self, *, is_extern: bool) -> FunctionDeclaration:
        self.advance()
        name, self.type_names, earlier = self.name(), set(), len(self.stating)
        variables = self.listed(lambda: self.plain_name("a variable"), "]") if self.token == "[" else []
        if self.token != "(":
            raise self.unexpected("`(`")
        params = self.listed(self._parameter, ")")
        require_distinct([*variables, *(param.name for param in params)])
        if not self.accept("->"):
            raise self.unexpected("`->` and the result's type")
        result = self.written_type()
        if not is_extern and not self.accept("="):
            raise self.unexpected("`=` and the function's body")
        body = None if is_extern else self._closed_expression()
        as_types = tuple([variable.name for variable in variables if variable.name in self.type_names])
        return FunctionDeclaration(name, variables, params, result, body, as_types, self.stating[earlier:])

    def _parameter(self) -> Declared:
        is_static = is_name(self.tokens[self.at + 1]) and self.accept("static")
        return Declared(*self._annotated(), is_static=is_static)

    def _opens_sum(self, at: int) -> bool:
        """Whether constructors start there, after `type Name =`."""
        while self.tokens[at] == "\n":
            at += 1
        if self.tokens[at] == "|" or self.tokens[at + 1] == "|":
            return True
        return self.tokens[at][:1].isupper() and self.tokens[at + 1] != "["

    def _type(self) -> TypeDeclaration:
        self.advance()
        name = self.plain_name("a type's name")
        self.expect("=")
        self.skip_newlines()
        if name.name in self.aliases or (self.token in self.aliases and self.tokens[self.at + 1] not in ("(", "|")):
            return TypeDeclaration(name, [], self.written_type())
        self.accept("|")
        constructors = []
        while True:
            self.skip_newlines()
            constructor = self.plain_name("a constructor")
            if not constructor.name[0].isupper():
                raise ParseError("a constructor's name starts with a capital letter", constructor.span)
            constructors.append((constructor, self.listed(self.written_type, ")") if self.token == "(" else []))
            following = self.at
            while self.tokens[following] == "\n":
                following += 1
            if self.tokens[following] != "|":
                return TypeDeclaration(name, constructors)
            self.at = following
            self.advance()

    def _require_outputs(self, parsed: Parsed) -> None:
        has_outputs = any(binding.is_output for binding in parsed.bindings)
        if has_outputs and parsed.closing:
            raise ParseError(
                "a program has `output` bindings or a closing expression, not both; write `output name := ...`",
                parsed.closing.span,
            )
        if not (has_outputs or parsed.closing or (parsed.functions and not parsed.bindings)):
            raise self.unexpected("an expression or an `output` binding")

    def _resolve_names(self, parsed: Parsed) -> None:
        used = self.used
        if parsed.inputs or parsed.externs or parsed.bindings or parsed.types or parsed.functions:
            values = [declared.name for declared in (*parsed.inputs, *parsed.externs)]
            values += [name for binding in parsed.bindings for name in bound_names(binding.target)]
            constructors = [name for declaration in parsed.types for name, _ in declaration.constructors]
            require_distinct(values)
            require_distinct([declaration.name for declaration in parsed.types], "type")
            require_distinct([*constructors, *(function.name for function in parsed.functions)])
            for name in (*values, *constructors, *_shape_variables([declared.type for declared in parsed.inputs])):
                used.pop(name.name, None)
            parsed.declared_inputs = tuple([declared.name.name for declared in parsed.inputs])
        if not CONSTANT_NAMES.isdisjoint(used):
            optional = CONSTANT_NAMES - self.no_modules
            parsed.constant_names = tuple([name for name in used if name in optional])
            used = {name: None for name in used if name not in optional}
        parsed.free_names = tuple(used)


def _shape_variables(types: list[WrittenType]) -> list[Name]:
    names = []
    pending: list[Expr] = [*types]
    while pending:
        part = pending.pop()
        if isinstance(part, WrittenType):
            pending += part.dims
            pending += part.base if isinstance(part.base, list) else ()
        elif isinstance(part, Binary):
            pending += part.left, part.right
        elif isinstance(part, Name):
            names.append(part)
    return names
