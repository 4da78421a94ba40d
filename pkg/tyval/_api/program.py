"""`Program`, and the functions that make one from text."""

from __future__ import annotations

import dataclasses
import functools
import os
from typing import TYPE_CHECKING, Any, Literal, Unpack

from tyval._api.ambiguities import Ambiguities
from tyval._api.as_function import OnInstances, call_for_polars, is_from_polars, name_of, signature_of
from tyval._api.checking import input_types, module_of, parse_text
from tyval._api.column_calls import ColumnCalls, KnownCall
from tyval._api.compiled_callers import function_for, low_level_callable
from tyval._api.origins import Origin, exported, origin_of
from tyval._api.running import Result, room_for, run_program, skips_failures
from tyval._api.specialization import Request, Specialization
from tyval._base.errors import (
    ParseError,
    Source,
    TypeMismatch,
    UnsupportedError,
    shorten,
    unknown_name,
)
from tyval._base.host_values import Payload
from tyval._base.limits import DEFAULT_LIMITS, Limits, with_room_for
from tyval._base.public import public
from tyval._base.status import Status
from tyval._core.loops.entry import MISSED, Caller, call_without_tuples, tries_shortcuts
from tyval._core.runs.run import Run, Settings
from tyval._engine.execution.executable import Executable
from tyval._engine.ieee import in_ieee
from tyval._engine.options import OptionArguments, Options, read_options
from tyval._interop.tables import named_inputs
from tyval._language.ir.nodes import Function, Module
from tyval._language.ir.reads import names_read
from tyval._language.types.base import Type, parts_of

if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

    from scipy import LowLevelCallable

    from tyval._api.explainer import Explainer
    from tyval._api.explanation import Explanation
    from tyval._api.function_types import FunctionType
    from tyval._api.nodes import Node
    from tyval._api.stateful import Kernel
    from tyval._base.ambiguity import AmbiguityWarning
    from tyval._engine.execution.prepared import Prepared
    from tyval._engine.specialize.budget import Budget
    from tyval._language.syntax import Parsed

_PICKLE_FORMAT = 2


@public
@call_without_tuples
class Program(Caller):
    """A checked program. Call it with values or arrays; it is immutable, and serves many threads at once.

    `compile` and `load` make one.
    """

    __signature__ = OnInstances(signature_of)
    __name__ = OnInstances(name_of)
    _request: Request | None = None
    """For a residual, what gave it."""

    def __init__(self, module: Module, options: Options, given_types: Mapping[str, Type] | None = None) -> None:
        if not isinstance(module, Module):
            raise TypeError("make a Program with tyval.compile or tyval.load")
        self._module, self._options = module, options
        self._given_types = given_types
        """With the module's source, these compile to this program; None if it has no text of its own."""
        self._executable = Executable(module, Settings(options.limits, options.payload, options.engine))
        self._names = tuple([param.attr for param in module.main.body.params])
        self._inferred: Collection[str] = ()
        self._weak: Collection[str] = ()
        self._ambiguities = Ambiguities(module.doubts, module.source)

    @functools.cached_property
    def _column_calls(self) -> ColumnCalls:
        return ColumnCalls(self._names)

    @property
    def inputs(self) -> dict[str, Type]:
        """The type of each input, by name, in the order in which a call takes them."""
        return {param.attr: param.type for param in self._module.main.body.params}

    @property
    def outputs(self) -> dict[str, Type]:
        """The type of each output, by name. A closing expression is named "result"."""
        return dict(self._output_types)

    @functools.cached_property
    def _output_types(self) -> dict[str, Type]:
        return {
            name: node.type for name, node in zip(self._module.outputs, self._module.main.body.results, strict=True)
        }

    @property
    def payload(self) -> Payload:
        """The payload, with the large constants that `to_source` writes as `extern`s."""
        own = self._options.payload or Payload()
        return Payload({**own.constants, **self._printed[1]}, own.calls) if self._printed[1] else own

    @property
    def warnings(self) -> list[AmbiguityWarning]:
        """What compiling found ambiguous, and what the inputs of calls have shown to be so since."""
        return list(self._ambiguities.found.values())

    @functools.cached_property
    def reads(self) -> frozenset[str]:
        """The inputs that it uses; of a record or of JSON, the fields, such as `order.total` or `order.items.price`."""
        return names_read(self._module)

    @tries_shortcuts(Result)
    def run(
        self,
        inputs: Any = None,
        /,
        *,
        out: Any = None,
        errors: Literal["raise", "none"] = "raise",
        trace: bool = False,
    ) -> Result:
        """Run on named inputs, and report flags as well as outputs. Entries that are no input are ignored.

        `out` is an array to write the output to, or for several a dict or a tuple. With `errors="none"` a row that
        fails gives None and raises no flags. `trace` adds each named binding's value and flags.

        >>> result = tv.compile("100 // n", {"n": "i32"}).run({"n": [5, 0, 7]}, errors="none")
        >>> tv.to_python(result.outputs), result.errors[0].index
        ({'result': [20, None, 14]}, (1,))
        """
        skips = skips_failures(errors)
        is_plain = out is None and not (skips or trace)
        if is_plain and (outcome := self._column_calls.on_inputs(inputs)):
            known, outputs, declared, flags = outcome
            return Result(known.columns(dict(zip(declared, outputs, strict=True)), declared), Status(flags))
        values = self._gather(named_inputs(inputs))
        if self._ambiguities.open:
            self._ambiguities.warn_of_call(self._names, values)
        origin = origin_of(self._executable, values)
        origin = origin if out is None else None
        if trace:
            from tyval._api.tracing import run_traced

            result = run_traced(self._executable, values, out, skips)
        else:
            teach = functools.partial(self._teach_run, inputs, values, origin) if is_plain else None
            result = run_program(self._executable, values, out, skips, origin.library if origin else "numpy", teach)
        result.outputs = exported(origin, result.outputs, self._output_types)
        if trace:
            types = {name: value.type for name, value, _ in self._module.bindings}
            result.values = exported(origin, result.values, types)
        return result

    def why(self, inputs: Any = None, /) -> Explanation:
        """Run on the named inputs of one call, and keep the value of each name, field and comparison that is reached.

        A failure is not raised: it ends the explanation, and is its `error`.
        """
        return self._explainer.why(inputs)

    @functools.cached_property
    def _explainer(self) -> Explainer:
        from tyval._api.explainer import Explainer

        return Explainer(self)

    def kernel(self) -> Kernel:
        """A new `Kernel`: this program with inputs that keep their values."""
        from tyval._api.stateful import Kernel

        return Kernel(self._executable, {name: self._default(name) for name in self._module.defaults})

    @functools.cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Its top-level steps, in the order in which they run. `Interpreter.eval_node` takes one."""
        from tyval._api.nodes import nodes_of

        return nodes_of(self._module)

    @property
    def functions(self) -> dict[str, FunctionType]:
        """The type of each `fn` and `extern fn`."""
        from tyval._api.function_types import function_types

        return function_types(self._module)

    def function(self, name: str, /, **types: object) -> Program:
        """One `fn` as a program, whose inputs are its parameters. Each type parameter needs a type, as in `T="f32"`."""
        from tyval._api.function_types import type_arguments
        from tyval._language.ir.extract import function_module

        module, given = self._module, type_arguments(self._module, name, types)
        if not given:
            return Program(function_module(module, module.functions[name]), self._options)
        assert module.source is not None
        parsed = parse_text(module.source.text, self._options.limits, module.source.path)
        parsed.instances = [(name, given)]
        module = build(parsed, self._given_types or {}, self._options, (), module.meanings)._module
        return Program(function_module(module, module.generics[name].instances[tuple(given.values())]), self._options)

    @in_ieee
    def specialize(
        self,
        static: Mapping[str, Any],
        /,
        *,
        budget: Budget | None = None,
        policy: Literal["default", "r1s2"] = "default",
    ) -> Specialization:
        """Fix some inputs, or parts of them such as `"order.land"`, and do now the work that depends only on those.

        The result's `program` takes the other inputs, and gives this program's values, flags and errors.

        >>> price = tv.compile("net * (1 + vat / 100)", {"net": float, "vat": float})
        >>> price.specialize({"vat": 25}).program(8.0)
        10.0
        """
        return Request(self, static, budget, policy).run()

    def to_scipy(self) -> LowLevelCallable:
        """A `scipy.LowLevelCallable` for `quad` and its kin. Inputs after the first come from their `args`.

        SciPy cannot be told of a failure, so one surfaces when it returns, as the cause of a `SystemError`.
        """
        return low_level_callable(self._executable)

    def _for_compiled_caller(self, signature: str) -> object:
        """What `tv_open` opens."""
        return function_for(self._executable, signature)

    def to_source(self) -> str:
        """Text that compiles to this program with no `types` and no `overflow`, given `payload=program.payload`."""
        return self._printed[0]

    @in_ieee
    def explain(self) -> str:
        """A listing of the types, the inserted adapters and the plans."""
        from tyval._api.explaining import explain

        return explain(self._executable)

    @property
    def _has_own_text(self) -> bool:
        """Whether a pickle holds the text that it was compiled from, as opposed to what `to_source` prints."""
        if self._given_types is None or self._module.source is None:
            return False
        return not any(map(_needs_declaration, [*self._given_types.values(), self._options.returns]))

    def _as_text(self, is_printed: bool = False) -> tuple[Source, Mapping[str, Type], Options]:
        """What compiles to this program: its own text, if it has any."""
        options = self._options
        if self._given_types is not None and self._module.source is not None and not is_printed:
            return self._module.source, self._given_types, options
        source = Source(self.to_source())
        limits = with_room_for(options.limits, source.text)
        as_printed = options._replace(overflow="raise", strict=False, returns=None, limits=limits, payload=self.payload)
        return source, {}, as_printed

    def __reduce__(self) -> tuple[Any, ...]:
        source, types, options = self._as_text(is_printed=not self._has_own_text)
        payload = options.payload
        # Plain data only, so that what a release has stored does not depend on its classes.
        stored: dict[str, Any] = {
            "text": source.text,
            "path": source.path,
            "types": {name: str(type_) for name, type_ in types.items()},
            "overflow": options.overflow,
            "strict": options.strict,
            "returns": options.returns and str(options.returns),
            "engine": options.engine,
            "limits": dataclasses.asdict(options.limits),
            "constants": payload and dict(payload.constants),
            "calls": payload and dict(payload.calls),
        }
        if options.nan != "keep":
            stored["nan"] = options.nan
        if self._module.meanings:
            stored["element_types"] = {type_: tuple(meaning) for type_, meaning in self._module.meanings.items()}
        return Program._restore, (_PICKLE_FORMAT, stored)

    @classmethod
    def _restore(cls, format_: int, stored: dict[str, Any]) -> Program:
        """Pickles name this method, so it keeps its name and reads every format that was ever written."""
        if format_ > _PICKLE_FORMAT:
            raise UnsupportedError(f"this program was stored in format {format_}, by a newer tyval")
        payload = None if stored["constants"] is None else Payload(stored["constants"], stored["calls"])
        options = {name: stored[name] for name in ("overflow", "strict", "returns", "engine")}
        limits = Limits(**stored["limits"])
        # Format 1 knew no bound on tokens.
        limits = with_room_for(limits, stored["text"]) if format_ == 1 else limits
        options.update(payload=payload, limits=limits, nan=stored.get("nan"))
        meanings = None
        if "element_types" in stored:
            from tyval._engine.execution.registered.meanings import Meaning

            meanings = {type_: Meaning(*fields) for type_, fields in stored["element_types"].items()}
        return compile_with(stored["text"], stored["path"], stored["types"], options, meanings, warns=False)

    def __copy__(self) -> Program:
        return self

    def __deepcopy__(self, memo: object) -> Program:
        return self

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{n}: {t}" for n, t in part.items()) for part in (self.inputs, self.outputs))
        return f"<Program ({inputs}) -> ({outputs})>"

    def _repr_html_(self) -> str:
        from tyval._api.display import program_html

        return program_html(self)

    @functools.cached_property
    @in_ieee
    def _printed(self) -> tuple[str, dict[str, object]]:
        from tyval._language.ir.printer import to_source

        module = self._module
        if module.outputs or not module.generics:
            return to_source(module)
        # The printer writes a generic function once for each of its uses, and a library has none.
        if self._given_types or self._options.overflow != "raise" or module.source is None:
            raise UnsupportedError("generic functions without outputs print only if they need no types and no overflow")
        return module.source.text, {}

    @functools.cached_property
    @in_ieee
    def _defaults(self) -> dict[str, Any]:
        values, run = {}, Run(self._executable.settings)
        for name, region in self._module.defaults.items():
            main = Function("main", (), None)
            main.body = region
            executable = Executable(self._module.with_main(main, (name,)), self._executable.settings)
            (values[name],) = executable.outputs(run, [])
        return values

    def _default(self, name: str) -> Any:
        value, type_ = self._defaults[name], self._module.defaults[name].results[0].type
        if type_.kind in ("bool", "integer", "float", "str"):
            return value
        from tyval._api.typed_value import as_argument

        return as_argument(value, type_)

    def _gather(self, inputs: Mapping[str, Any]) -> list[Any]:
        values = []
        for name in self._names:
            if name in inputs:
                values.append(inputs[name])
            elif name in self._module.defaults:
                values.append(self._default(name))
            else:
                unused = [other for other in inputs if isinstance(other, str) and other not in self._names]
                hint = unknown_name("input", name, unused).message.partition(";")[2]
                raise TypeMismatch(
                    f"the input {shorten(name)} ({self.inputs[name]}) is missing{';' * bool(hint)}{hint}"
                )
        return values

    def _call_slowly(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        names = self._names
        if len(args) > len(names):
            raise TypeMismatch(f"expected at most {len(names)} inputs ({', '.join(names)}), got {len(args)}")
        values = list(args)
        if "return_dtype" in kwargs and "return_dtype" not in names and is_from_polars(args):
            return call_for_polars(self, args[0], kwargs["return_dtype"] is None)
        if kwargs or len(args) < len(names):
            for name in kwargs:
                if name in names[: len(args)]:
                    raise TypeMismatch(f"the input {shorten(name)} is given twice")
                if name not in names:
                    raise TypeMismatch(unknown_name("input", name, names).message)
            values = self._gather({**dict(zip(names, args, strict=False)), **kwargs})
            if (result := self._attempt(values)) is not MISSED:
                return result
        if outcome := self._column_calls.on_values(values):
            return outcome[0].present(*outcome[1:3])
        if self._ambiguities.open:
            self._ambiguities.warn_of_call(names, values)
        return self._call_with(values, values, self, origin_of(self._executable, values))

    @in_ieee
    def _call_with(
        self, values: Sequence[Any], as_given: Sequence[Any], learner: Any, origin: Origin | None, table: Any = None
    ) -> Any:
        """Run, and teach `learner`, if there is one, to recognise arguments like `as_given`."""
        executable = self._executable
        run = Run(executable.settings)
        prepared, leaves = executable.prepare(run, values, is_lenient=True)
        if learner and (shortcut := prepared.shortcut(executable.inputs, as_given, self._inferred)):
            learner._remember(shortcut)
        if learner and origin:
            self._teach(learner, table, as_given, origin, prepared, leaves)
        run.out = prepared.sinks(origin.library) if origin else None
        made, room = prepared.plan(run, leaves), room_for(executable, as_given)
        return (
            origin.present(prepared.outputs(made, room), self._output_types) if origin else prepared.present(made, room)
        )

    def _teach_run(
        self, table: Any, values: Sequence[Any], origin: Origin | None, prepared: Prepared, leaves: Sequence[Any]
    ) -> None:
        if origin:
            self._teach(self, table, values, origin, prepared, leaves)
        elif shortcut := prepared.shortcut(self._executable.inputs, values, self._inferred):
            self._remember_for_runs(shortcut)

    def _teach(
        self, learner: Any, table: Any, values: Sequence[Any], origin: Origin, prepared: Prepared, leaves: Sequence[Any]
    ) -> None:
        if not (origin.library == "pandas" and self._ambiguities.turn_on_labels):
            known = KnownCall(prepared, origin.with_index(None), self._output_types, prepared.sinks(origin.library))
            learner._column_calls.learn(self._executable, table, values, leaves, known)


def _needs_declaration(type_: Type | None) -> bool:
    return type_ is not None and (
        type_.element.kind in ("sum", "registered") or any(map(_needs_declaration, set(parts_of(type_.element))))
    )


def build(
    parsed: Parsed,
    types: Mapping[str, Type],
    options: Options,
    weak: Collection[str] = (),
    meanings: dict[Type, Any] | None = None,
) -> Program:
    program = Program(module_of(parsed, types, options, weak, meanings), options, types)
    program._weak = weak
    return program


def compile_with(
    text: str,
    path: str | None,
    types: Mapping[str, object] | None,
    given: Mapping[str, Any],
    meanings: dict[Type, Any] | None = None,
    *,
    warns: bool = True,
) -> Program:
    options = read_options(given)
    program = build(parse_text(text, options.limits, path), input_types(types), options, (), meanings)
    if not warns:
        program._ambiguities = program._ambiguities.among(program._names)
    elif program._ambiguities.open:
        program._ambiguities.warn()
    return program


@public
def compile(source: str, types: Mapping[str, object] | None = None, /, **options: Unpack[OptionArguments]) -> Program:
    """Check a program's text. `types` declares the inputs that the text does not, and they come first.

    `overflow` is the policy for integers: "raise", "wrap" or "saturate". `strict=True` refuses an implicit adapter
    that is not a lossless numeric widening. `returns` declares the closing expression's type. `payload` supplies
    the `extern`s, `functions` are Python's own, typed by their annotations, and `limits` bounds the cost.
    With `nan="none"`, a NaN in a float input is None.

    >>> rule = tv.compile("price * qty > 100", {"price": "f64", "qty": "u16"})
    >>> rule(9.5, 12), rule(price=np.array([9.5, 1.0]), qty=12)
    (True, array([ True, False]))
    """
    return compile_with(source, None, types, options)


@public
def load(
    path: str | os.PathLike[str], types: Mapping[str, object] | None = None, /, **options: Unpack[OptionArguments]
) -> Program:
    """`compile`, for a file of UTF-8, UTF-16 or UTF-32 text. Errors name the file."""
    return compile_with(read_source(path, read_options(options).limits), os.fspath(path), types, options)


def read_source(path: str | os.PathLike[str], limits: Limits = DEFAULT_LIMITS) -> str:
    from tyval._base.decoding import Decoder, NotText

    # Enough for the parser to see that the limit is passed, in any encoding.
    most = 4 * limits.source_bytes + 12
    with open(path, "rb") as file:
        data = file.read(most)
    try:
        return Decoder(data).decode(data, is_last=len(data) < most)
    except NotText as error:
        start, source = len(error.before), Source(error.before + "\N{REPLACEMENT CHARACTER}", os.fspath(path))
        raise ParseError(f"the file is {error}; save it as UTF-8", (start, start + 1))._locate(source) from None


@public
def free_names(source: str, /) -> list[str]:
    """The names that a program's text uses and does not declare, in order of first use.

    >>> tv.free_names("total := price * qty; total > limit")
    ['price', 'qty', 'limit']
    """
    return list(parse_text(source, DEFAULT_LIMITS).free_names)
