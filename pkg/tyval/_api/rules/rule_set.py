"""`RuleSet`."""

from __future__ import annotations

import functools
import textwrap
from typing import TYPE_CHECKING, Any, Unpack

from tyval._api.checking import input_types
from tyval._api.program import _PICKLE_FORMAT
from tyval._api.rules.readings import AreColumns, Readings
from tyval._api.rules.results import RuleResult
from tyval._api.rules.rule import Environment, Rule
from tyval._base.errors import Error, RuleSetError, TypeMismatch, UnsupportedError, counted, shorten, unknown_name
from tyval._base.public import public
from tyval._core.loops.rules import Rules
from tyval._engine.ieee import in_ieee
from tyval._engine.options import OptionArguments, read_options
from tyval._interop.tables import Table, named_inputs

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from tyval._api.explanation import Explanation
    from tyval._api.program import Program

_MOST_CHANGES = 32


@public
class RuleSet:
    """Named rules over the same inputs. It is immutable, and serves many threads at once.

    The rules share their reads and their common subexpressions, and nothing else: each has its own result, its own
    error and its own `limits`. The options are those of `compile`. Bad rules raise one `RuleSetError`.

    >>> rules = tv.RuleSet({"large": "total > 100", "share": "100 // n > 10"}, {"total": float, "n": int})
    >>> result = rules.run({"total": 220.5, "n": 0})
    >>> result.matched, list(result.errors)
    (['large'], ['share'])
    """

    def __init__(
        self, rules: Mapping[str, str], types: Mapping[str, object] | None = None, /, **options: Unpack[OptionArguments]
    ) -> None:
        self._environment = environment = Environment(input_types(types), read_options(options))
        self._readings = Readings(environment.settings, environment.options.nan == "none")
        self._changes: tuple[Mapping[str, Rule | None], ...] = (self._compiled(_named(rules), removes=False),)
        """The rules, and then what each `replace` did. They are merged on first use, so that no `replace` copies."""

    def run(self, inputs: Any = None, /) -> RuleResult:
        """Run every rule on the named inputs of one request, or on the rows of a table.

        A rule that fails gives None. A value that cannot be read fails the rules that read it, but an input that is
        missing altogether is the caller's mistake, and raises.
        """
        if type(inputs) is dict:
            request = inputs
        elif isinstance(inputs := named_inputs(inputs), Table) and inputs.class_:
            return self._replay(inputs)
        else:
            request = {name: inputs[name] for name in self._names if name in inputs}
        try:
            return self._core.run(request, RuleResult)
        except KeyError:
            self._require_inputs(inputs)
            raise
        except AreColumns:
            pass
        return self._replay(inputs)

    def why(self, name: str, inputs: Any = None, /) -> Explanation:
        """How one rule comes to its result for one request; see `Program.why`."""
        return self[name].why(inputs)

    def replace(self, changes: Mapping[str, str | None], /) -> RuleSet:
        """A new set, in which these rules are changed, added at the end or, for None, removed.

        Only they are compiled. This set stays as it is, so a run in progress is not disturbed.
        """
        changes = _named(changes)
        earlier = [rule for name in changes if (rule := self._find(name))]
        made = object.__new__(RuleSet)
        made._environment = self._environment
        made._readings = self._readings.without(reading for rule in earlier for reading in rule.readings)
        made._changes = (self._rules,) if len(self._changes) > _MOST_CHANGES else self._changes
        made._changes += (made._compiled(changes, removes=True),)
        return made

    @functools.cached_property
    def reads(self) -> frozenset[str]:
        """All that the rules use; see `Program.reads`."""
        return frozenset().union(*[rule.program.reads for rule in self._rules.values()])

    def __getitem__(self, name: str) -> Program:
        """One rule as a program, whose inputs are those that it uses."""
        if (rule := self._rules.get(name)) is None:
            raise unknown_name("rule", str(name), self._rules)
        return rule.program

    def __contains__(self, name: object) -> bool:
        return name in self._rules

    def __iter__(self) -> Iterator[str]:
        """The rules' names, in order."""
        return iter(self._rules)

    def __len__(self) -> int:
        """The number of rules."""
        return len(self._rules)

    def __repr__(self) -> str:
        return f"<RuleSet of {counted(len(self), 'rule')} over {', '.join(self._environment.types) or 'nothing'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        texts, environment = {name: rule.text for name, rule in self._rules.items()}, self._environment
        return RuleSet._restore, (_PICKLE_FORMAT, texts, environment.types, environment.options._asdict())

    @classmethod
    def _restore(cls, format_: int, texts: dict[str, str], types: dict[str, Any], options: dict[str, Any]) -> RuleSet:
        """Pickles name this method, so it keeps its name and reads every format that was ever written."""
        if format_ > _PICKLE_FORMAT:
            raise UnsupportedError(f"this rule set was stored in format {format_}, by a newer tyval")
        return cls(texts, types, **options)

    def __copy__(self) -> RuleSet:
        return self

    def __deepcopy__(self, memo: object) -> RuleSet:
        return self

    @functools.cached_property
    def _rules(self) -> dict[str, Rule]:
        first, *later = self._changes
        merged: dict[str, Any] = dict(first)
        for changes in later:
            for name, rule in changes.items():
                if rule is None:
                    del merged[name]
                else:
                    merged[name] = rule
        self._changes = (merged,)
        return merged

    @functools.cached_property
    def _core(self) -> Rules:
        settings = self._environment.settings, self._environment.probes.settings
        return Rules(tuple(self._rules.values()), self._readings.in_use(), *settings)

    @functools.cached_property
    def _names(self) -> list[str]:
        """Of the inputs that some rule takes."""
        alone = [name for rule in self._rules.values() if not rule.readings for name in rule.program._names]
        return list(dict.fromkeys([*(reading.name for reading in self._readings.in_use()), *alone]))

    def _find(self, name: str) -> Rule | None:
        return next((changes[name] for changes in reversed(self._changes) if name in changes), None)

    @in_ieee
    def _compiled(self, texts: Mapping[str, str | None], removes: bool) -> dict[str, Rule | None]:
        made: dict[str, Rule | None] = {}
        errors: dict[str, Error] = {}
        for name, text in texts.items():
            try:
                if isinstance(text, str):
                    made[name] = rule = Rule(name, text, self._environment, self._readings)
                    self._readings.use(rule.readings)
                elif text is not None or not removes:
                    raise TypeMismatch(f"a rule is text, not {shorten(text)}")
                elif self._find(name):
                    made[name] = None
                else:
                    raise unknown_name("rule", name, self._rules)
            except Error as error:
                errors[name] = error.with_traceback(None)
        if errors:
            reports = [f"{name!r}: {error}" for name, error in errors.items()]
            heading = f"{counted(len(errors), 'rule')} cannot be compiled:\n"
            raise RuleSetError(heading + textwrap.indent("\n".join(reports), "  "), errors)
        return made

    def _replay(self, inputs: Mapping[str, Any]) -> RuleResult:
        from tyval._api.rules.replay import replay

        self._require_inputs(inputs)
        return replay(self._rules.values(), self._environment.types, inputs)

    def _require_inputs(self, inputs: Mapping[str, Any]) -> None:
        for rule in self._rules.values():
            if not all(name in inputs for name in rule.inputs):
                try:
                    rule.program._gather(inputs)
                except Error as error:
                    raise error from None


def _named(rules: Mapping[str, Any]) -> dict[str, Any]:
    """A name may be of a subclass of `str`, as NumPy's are and the members of a `StrEnum`."""
    if not (hasattr(rules, "items") and all(isinstance(name, str) for name, _ in rules.items())):
        raise TypeError(f"the rules must be a mapping from names to text, not {shorten(rules)}")
    return {str.__str__(name): text for name, text in rules.items()}
