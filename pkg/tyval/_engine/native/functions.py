"""A scalar plan as native functions: branches, loops, calls and recursion.

The code never builds an error. Where a row would fail, or its calls would take too much of C's stack, it gives up
before it has written any slot, and the interpreter runs the plan again.
"""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from tyval._core.loops.scalar import NATIVE_GAVE_UP, NATIVE_REFUEL
from tyval._engine.native.arithmetic import inliner
from tyval._engine.native.code import Code, Module, Operand, bits_of, element_of
from tyval._engine.native.forking import LOADING
from tyval._language.types.scalars import is_heap

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._core.loops.scalar import ScalarPlan
    from tyval._engine.lower.graph import Block, Graph, Leaves, Term

_STACK_BYTES = 96 * 1024
"""What native calls may take of a thread's stack, which can be as small as 128 KiB."""
_MOST_TERMS = 20_000
_MOST_OPTIMISED = 400  # LLVM's passes take quadratic time on a long run of checked arithmetic
# A call of a small function is replaced by its body, this many levels deep, so that most leaves cost no call.
_INLINE_TERMS, _INLINE_LEVELS = 24, 2
_PAIR = "{i64, i64}"


def compile_plan(plan: ScalarPlan, graph: Graph, callees: list[Graph], inputs: Leaves, outputs: Leaves) -> None:
    """Give the plan machine code, unless it makes references or calls Python."""
    terms = [term for each in (graph, *callees) for term in _all_terms(each.body)]
    if len(terms) > _MOST_TERMS or any(is_heap(data.type) for data, _ in outputs) or any(map(_needs_python, terms)):
        return
    with LOADING:
        from tyval._engine.native.jit import MachineCode

    module = Module()
    names = {callee: f"@f{index}" for index, callee in enumerate(callees)}
    has_mutual_tails = any(call.payload is not callee for callee in callees for call in _tail_calls(callee))
    shared_arguments = max(len(callee.inputs) for callee in callees) if has_mutual_tails else 0
    largest = 0
    for callee in callees:
        writer = _Function(module, names, shared_arguments)
        writer.callee(callee)
        largest = max(largest, writer.frame_bytes)
    entry = _Function(module, names, shared_arguments)
    entry.entry(graph, inputs, outputs, *plan.port_offsets())
    if entry.frame_bytes < _STACK_BYTES // 4:
        code = MachineCode(module.text(), module.keeps, optimises=len(terms) <= _MOST_OPTIMISED)
        plan.install(code.address("entry"), (_STACK_BYTES - entry.frame_bytes) // max(largest, 1), code)


def _all_terms(block: Block) -> Iterator[Term]:
    pending = [block]
    while pending:
        for term in pending.pop().terms:
            yield term
            pending += term.blocks


def _needs_python(term: Term) -> bool:
    return term.kind in ("host", "each") or (term.kind == "kernel" and (term.payload.needs_gil or is_heap(term.type)))


def _tail_calls(graph: Graph) -> Iterator[Term]:
    pending = [(graph.body.terms, graph.body.results)]
    while pending:
        terms, results = pending.pop()
        if terms and terms[-1].kind == "branch":
            pending += [(arm.terms, terms[-1].through(arm, results)) for arm in terms[-1].blocks]
        elif terms and terms[-1].is_call_giving(results):
            yield terms[-1]


class _Function(Code):
    """Writes one function. Values that branches and loops join live in cells, which LLVM turns into registers.

    A function takes the machine, a place for its results, the fuel and the depth that is left. It gives the fuel,
    and its result too if that is one word.

    Where functions end in calls of one another, all take their arguments through one buffer, of `shared_arguments`
    cells. Their prototypes are then equal and fit the registers; a `tailcc` call with stack arguments can crash.
    """

    def __init__(self, module: Module, names: dict[Graph, str], shared_arguments: int) -> None:
        super().__init__(module)
        self.names, self.shared_arguments, self.buffer = names, shared_arguments, "%arguments"
        self.values: dict[Term, Operand] = {}
        self.cells: list[str] = []
        self.frame_bytes = 96
        """A bound on the frame: a spill for every term, and the cells."""
        self.level = 0
        self.fuel = self.cell("i64")

    def cell(self, type_: str, count: int = 1) -> str:
        self.cells.append(f"{(name := '%' + self.module.name())} = alloca [{count} x {type_}], align 8")
        self.frame_bytes += 16 * count
        return name

    @contextlib.contextmanager
    def defining(self, header: str, on_giving_up: str) -> Iterator[None]:
        self.line(f"define {header} nounwind {{\nstart:")
        cells_at = len(self.module.lines)
        self.line(f"store i64 %fuel, ptr {self.fuel}")
        yield
        self.line(f"give_up:\nret {on_giving_up}\n}}")
        self.module.lines[cells_at:cells_at] = self.cells

    def entry(
        self,
        graph: Graph,
        inputs: Leaves,
        outputs: Leaves,
        input_offsets: Sequence[tuple[int | None, int | None]],
        output_offsets: Sequence[tuple[int | None, int | None]],
    ) -> None:
        def ports(leaves: Leaves, offsets: Sequence[tuple[int | None, int | None]]) -> Iterator[tuple[Term, str]]:
            for leaf, places in zip(leaves, offsets, strict=True):
                for term, place in zip(leaf, places, strict=True):
                    if term is not None and place is not None:
                        yield term, self.offset("%slots", "i8", place)

        with self.defining("i64 @entry(ptr %slots, ptr %machine, i64 %fuel, i64 %depth)", f"i64 {NATIVE_GAVE_UP}"):
            self.buffer = self.cell("i128", self.shared_arguments)
            for term, pointer in ports(inputs, input_offsets):
                self.values[term] = self.load(pointer, term.type)
            self.block(graph.body.terms)
            for term, pointer in ports(outputs, output_offsets):
                self.store(pointer, self.value(term))
            self.line(f"ret i64 {self.assign(f'load i64, ptr {self.fuel}')}")

    def callee(self, graph: Graph) -> None:
        given = [Operand(f"%p{index}", element_of(term.type)) for index, term in enumerate(graph.inputs)]
        params = f", ptr {self.buffer}" if self.shared_arguments else "".join(f", {self.typed(x)}" for x in given)
        name = f"internal fastcc {_PAIR} {self.names[graph]}"
        header = f"{name}(ptr %machine, ptr %out, i64 %fuel, i64 %depth{params})"
        with self.defining(header, f"{_PAIR} {{i64 {NATIVE_GAVE_UP}, i64 0}}"):
            self.fail_if(Operand(self.assign(f"icmp slt i64 %depth, {_INLINE_LEVELS}"), "i1"))
            cells = self.cells_for(graph.inputs)
            if self.shared_arguments:
                given = [self.load(self.offset(self.buffer, "i128", i), t.type) for i, t in enumerate(graph.inputs)]
            self.put(cells, graph.inputs, given)
            self.line("br label %again\nagain:")
            self.take_step()
            self.get(cells, graph.inputs)
            self.tail(graph, cells, graph.body.terms, graph.body.results)

    def fail_if(self, condition: Operand) -> None:
        self.unlikely(condition.text, "give_up", going_on := self.module.name())
        self.line(f"{going_on}:")

    def flag_if(self, condition: Operand, flag: int) -> None:
        self.raise_flags("%machine", self.assign(f"select i1 {condition.text}, i32 {flag}, i32 0"))

    def unlikely(self, condition: str, rare: str, usual: str) -> None:
        self.line(f'br i1 {condition}, label %{rare}, label %{usual}, !prof !{{!"branch_weights", i32 1, i32 100000}}')

    def spend(self) -> str:
        left = self.assign(f"sub i64 {self.assign(f'load i64, ptr {self.fuel}')}, 1")
        self.line(f"store i64 {left}, ptr {self.fuel}")
        return left

    def take_step(self) -> None:
        refuel, going_on = self.module.name(), self.module.name()
        self.unlikely(self.assign(f"icmp slt i64 {self.spend()}, 0"), refuel, going_on)
        self.line(f"{refuel}:")
        self.set_fuel(self.assign(f"call i64 inttoptr (i64 {NATIVE_REFUEL} to ptr)(ptr %machine) cold"))
        self.line(f"br label %{going_on}\n{going_on}:")

    def set_fuel(self, fuel: str) -> None:
        self.fail_if(Operand(self.assign(f"icmp eq i64 {fuel}, {NATIVE_GAVE_UP}"), "i1"))
        self.line(f"store i64 {fuel}, ptr {self.fuel}")

    def value(self, term: Term) -> Operand:
        return self.constant(term) if term.kind == "const" else self.values[term]

    def cells_for(self, terms: Sequence[Term]) -> list[str]:
        return [self.cell(element_of(term.type)) for term in terms]

    def put(self, cells: Sequence[str], terms: Sequence[Term], values: Sequence[Operand | None]) -> None:
        for cell, term, value in zip(cells, terms, values, strict=True):
            # A value that does not matter is still read, and must not be LLVM's `undef`.
            element = element_of(term.type)
            self.line(
                f"store {self.typed(self.view(value, element) if value else self.number(0, element))}, ptr {cell}"
            )

    def get(self, cells: Sequence[str], terms: Sequence[Term]) -> None:
        for cell, term in zip(cells, terms, strict=True):
            self.values[term] = Operand(self.assign(f"load {element_of(term.type)}, ptr {cell}"), element_of(term.type))

    def operands(self, terms: Sequence[Term | None]) -> list[Operand | None]:
        return [None if term is None else self.value(term) for term in terms]

    def block(self, terms: Sequence[Term]) -> None:
        self.frame_bytes += 8 * len(terms)
        for term in terms:
            getattr(self, f"_{term.kind}")(term)

    def _kernel(self, term: Term) -> None:
        operands = [self.value(arg) for arg in term.args]
        if write := inliner(term.payload, term.args, term.type, on_vectors=False):
            self.values[term] = write(self, operands)
            return
        self.module.keeps.append(term.payload)
        payloads, pointers = self.cell("i128", len(operands) + 1), self.cell("ptr", len(operands))
        for index, operand in enumerate(operands):
            self.store(payload := self.offset(payloads, "i128", index + 1), operand)
            self.line(f"store ptr {payload}, ptr {self.offset(pointers, 'ptr', index)}")
        kernel, params = (f"inttoptr (i64 {address} to ptr)" for address in term.payload.addresses)
        failure = self.assign(
            f"call i32 {kernel}(i64 1, ptr {payloads}, ptr {pointers}, ptr null, ptr {params}, ptr %machine)"
        )
        self.fail_if(self.binary("icmp ne", Operand(failure, "i32"), 0))
        self.values[term] = self.load(payloads, term.type)

    def _arms(self, branch: Term) -> Iterator[Block]:
        labels = self.module.name(), self.module.name()
        self.line(f"br i1 {self.value(branch.args[0]).text}, label %{labels[0]}, label %{labels[1]}")
        for label, arm in zip(labels, branch.blocks, strict=True):
            self.line(f"{label}:")
            yield arm

    def _branch(self, term: Term) -> None:
        cells, after = self.cells_for(term.results), self.module.name()
        for arm in self._arms(term):
            self.block(arm.terms)
            self.put(cells, term.results, self.operands(arm.results))
            self.line(f"br label %{after}")
        self.line(f"{after}:")
        self.get(cells, term.results)

    def _loop(self, term: Term) -> None:
        (count, *initial), index, (body,) = term.args, term.payload, term.blocks
        carried = [index, *term.results]
        cells, (test, turn, after) = self.cells_for(carried), (self.module.name() for _ in range(3))
        self.put(cells, carried, [None, *self.operands(initial)])
        self.line(f"br label %{test}\n{test}:")
        self.get(cells, carried)
        goes_on = self.binary("icmp slt", self.values[index], self.value(count))
        self.line(f"br i1 {goes_on.text}, label %{turn}, label %{after}\n{turn}:")
        self.block(body.terms)
        self.put(cells, carried, [self.binary("add", self.values[index], 1), *self.operands(body.results)])
        self.take_step()
        self.line(f"br label %{test}\n{after}:")

    def _invoke(self, term: Term, prefix: str, out: str, depth: str) -> str:
        callee = term.payload
        pairs = zip(term.args, callee.inputs, strict=True)
        given = [self.view(self.value(arg), element_of(to.type)) for arg, to in pairs]
        arguments = f", ptr {self.buffer}" if self.shared_arguments else "".join(f", {self.typed(x)}" for x in given)
        for index, value in enumerate(given if self.shared_arguments else ()):
            self.store(self.offset(self.buffer, "i128", index), value)
        fuel = self.assign(f"load i64, ptr {self.fuel}")
        target = f"fastcc {_PAIR} {self.names[callee]}"
        return self.assign(f"{prefix} {target}(ptr %machine, ptr {out}, i64 {fuel}, i64 {depth}{arguments})")

    def _call(self, term: Term) -> None:
        callee = term.payload
        if self.level < _INLINE_LEVELS and callee.size <= _INLINE_TERMS and not any(_tail_calls(callee)):
            self._call_inline(term)
            return
        out = "poison" if _is_word(term.results) else self.cell("i128", len(term.results))
        pair = self._invoke(term, "call", out, self.assign(f"sub i64 %depth, {self.level + 1}"))
        self.set_fuel(self.assign(f"extractvalue {_PAIR} {pair}, 0"))
        if _is_word(term.results):
            element = element_of(term.results[0].type)
            word = Operand(self.assign(f"extractvalue {_PAIR} {pair}, 1"), "i64")
            self.values[term.results[0]] = self.view(self.convert("trunc", word, f"i{bits_of(element)}"), element)
        else:
            for index, result in enumerate(term.results):
                self.values[result] = self.load(self.offset(out, "i128", index), result.type)

    def _call_inline(self, term: Term) -> None:
        callee, outer = term.payload, self.values
        if self.level == 0:
            self.fail_if(Operand(self.assign(f"icmp slt i64 %depth, {_INLINE_LEVELS}"), "i1"))
        self.spend()
        self.values = {to: self.value(arg) for arg, to in zip(term.args, callee.inputs, strict=True)}
        self.level += 1
        self.block(callee.body.terms)
        self.level -= 1
        results, self.values = self.operands(callee.body.results), outer
        outer.update({result: value for result, value in zip(term.results, results, strict=True) if value})

    def tail(self, graph: Graph, cells: list[str], terms: Sequence[Term], results: Sequence[Term | None]) -> None:
        last = terms[-1] if terms else None
        if last is not None and last.kind == "branch":
            self.block(terms[:-1])
            for arm in self._arms(last):
                self.tail(graph, cells, arm.terms, last.through(arm, results))
        elif last is not None and last.is_call_giving(results):
            self.block(terms[:-1])
            if last.payload is graph:
                self.put(cells, graph.inputs, self.operands(last.args))
                self.line("br label %again")
            else:
                self.line(f"ret {_PAIR} {self._invoke(last, 'musttail call', '%out', '%depth')}")
        else:
            self.block(terms)
            self._return(graph, self.operands(results))

    def _return(self, graph: Graph, results: list[Operand | None]) -> None:
        word = "0"
        if _is_word(graph.body.results) and results[0]:
            word = self.convert("zext", self.view(results[0], f"i{bits_of(results[0].element)}"), "i64").text
        for index, result in enumerate(() if _is_word(graph.body.results) else results):
            pointer = self.offset("%out", "i128", index)
            self.store(pointer, result or self.number(0, "i128"))
        pair = self.assign(f"insertvalue {_PAIR} poison, i64 {self.assign(f'load i64, ptr {self.fuel}')}, 0")
        self.line(f"ret {_PAIR} {self.assign(f'insertvalue {_PAIR} {pair}, i64 {word}, 1')}")


def _is_word(results: Sequence[Term | None]) -> bool:
    return len(results) == 1 and results[0] is not None and bits_of(element_of(results[0].type)) <= 64
