"""Runs code natively, by way of LLVM text.

Each procedure returns 0, or the number of the `fail` that stopped it. The entry takes a table with the
address and length of each buffer, and a place for the operands of a `fail`.
"""

import ctypes
import re
import struct
from typing import Any

import numpy as np

from mdpdsl.machine.code import NOTHING, Buffer, Code, Const, Node, Procedure, Stop, Var
from mdpdsl.machine.operators import INT, REAL, VOID, Operator
from mdpdsl.native import llvm
from mdpdsl.native.threads import interruptible

_ELEMENTS = {"int64": INT, "int32": "i32", "bool": "i8", "float64": REAL}
_ZEROS = {INT: "0", REAL: "0.0"}
_MOST_FAIL_OPERANDS = 4


class Native:
    def __init__(self, main: Code) -> None:
        self._module = _Module()
        self._text = self._module.text(main)
        self.n_lines = self._text.count("\n")
        self.compile(effort=0)

    def compile(self, effort: int) -> None:
        self._loaded = llvm.Loaded(llvm.assemble(self._text, "run", effort))
        self._entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)(self._loaded.address)

    def run(self) -> None:
        arrays = [buffer.array for buffer in self._module.buffers]
        table = np.array([(array.ctypes.data, len(array)) for array in arrays], np.int64)
        operands = np.zeros(_MOST_FAIL_OPERANDS, np.int64)
        status = interruptible(lambda: self._entry(table.ctypes.data, operands.ctypes.data), keep=arrays)
        if status:
            reason, kinds = self._module.failures[status - 1]
            views: dict[str, Any] = {INT: operands, REAL: operands.view(np.float64)}
            raise Stop(reason, [views[kind][i].item() for i, kind in enumerate(kinds)])


class _Module:
    def __init__(self) -> None:
        self.buffers: dict[Buffer, int] = {}
        self.variables: dict[Var, int] = {}
        self.failures: list[tuple[Any, list[str]]] = []
        self.functions: dict[Procedure, _Function] = {}

    def function(self, procedure: Procedure) -> "_Function":
        if procedure not in self.functions:
            emitted = _Function(self, procedure.body)
            emitted.name = f"@p{len(self.functions)}"
            self.functions[procedure] = emitted
        return self.functions[procedure]

    def text(self, main: Code) -> str:
        entry = self.function(Procedure(main)).name
        seen: set[Var] = set()
        shared = {variable for variable in self.variables if variable.lasting}
        for function in self.functions.values():
            shared |= seen & function.variables.keys()
            seen |= function.variables.keys()
        lines = ["@operands = internal global ptr null", '!0 = !{!"buffers"}']
        lines += [
            f"@v{n} = internal global {variable.kind} {_ZEROS[variable.kind]}"
            for variable, n in self.variables.items()
            if variable in shared
        ]
        lines += [function.text(shared) for function in self.functions.values()]
        prologue = ["define i64 @run(ptr %table, ptr %operands) {", "store ptr %operands, ptr @operands"]
        for n in self.buffers.values():
            # Each buffer gets an alias class of its own, so a store to one does not spoil loads from another.
            lines += [f'!{2 * n + 1} = !{{!"b{n}", !0, i64 0}}']
            lines += [f"!{2 * n + 2} = !{{!{2 * n + 1}, !{2 * n + 1}, i64 0}}"]
            for offset, (name, kind) in enumerate([(f"base{n}", "ptr"), (f"room{n}", INT)]):
                lines.append(f"@{name} = internal global {kind} zeroinitializer")
                prologue += [
                    f"%{name}.at = getelementptr i64, ptr %table, i64 {2 * n + offset}",
                    f"%{name} = load {kind}, ptr %{name}.at",
                    f"store {kind} %{name}, ptr @{name}",
                ]
        lines += [*prologue, f"%status = call i64 {entry}(ptr null)", "ret i64 %status", "}"]
        body = "\n".join(lines)
        intrinsics = re.findall(r"call (void|double|\{i64, i1\}) (@llvm\.[\w.]+)\(([^)]*)\)", body)
        declared = {
            f"declare {result} {name}({', '.join(operand.split()[0] for operand in operands.split(','))})"
            for result, name, operands in intrinsics
        }
        return "\n".join([body, *sorted(declared)])


class _Function:
    def __init__(self, module: _Module, body: Code) -> None:
        self.name = ""
        self.variables: dict[Var, int] = {}
        self._module = module
        self._lines: list[str] = []
        self._block = "start"
        self._names = 0
        result = self._emit(body)
        if body.kind != VOID:
            self._lines.append(f"store {body.kind} {result}, ptr %result")

    def text(self, shared: set[Var]) -> str:
        """Variables that no other procedure sees live on the stack, from where LLVM lifts them to registers."""
        places = {n: f"@v{n}" if variable in shared else f"%v{n}" for variable, n in self.variables.items()}
        stack = [f"%v{n} = alloca {variable.kind}" for variable, n in self.variables.items() if variable not in shared]
        body = re.sub(r"\$(\d+)", lambda found: places[int(found[1])], "\n".join(self._lines))
        head = [f"define i64 {self.name}(ptr %result) {{", "start:", "%returned = alloca i64"]
        return "\n".join([*head, *stack, body, "ret i64 0", "}"])

    def _emit(self, code: Code) -> str:
        if isinstance(code, Const):
            return str(code.value) if code.kind == INT else f"0x{struct.pack('>d', code.value).hex()}"
        if isinstance(code, Var):
            return self._value(f"load {code.kind}, ptr {self._place(code)}")
        assert isinstance(code, Node)
        return getattr(self, f"_{code.form}")(code, *code.parts) or ""

    def _fresh(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def _value(self, instruction: str) -> str:
        name = f"%{self._fresh()}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def _begin(self, block: str, after: str) -> None:
        self._lines += [after, f"{block}:"]
        self._block = block

    def _jump(self, test: Code, yes: str, no: str) -> str:
        """The instruction that goes on by a test. An `and` or an `or` becomes jumps, and never a value."""
        if isinstance(test, Const):
            return f"br label %{yes if test.value else no}"
        if isinstance(test, Node) and test.form == "if":
            ways = [
                (part, (yes if part.value else no) if isinstance(part, Const) else self._fresh())
                for part in test.parts[1:]
            ]
            jump = self._jump(test.parts[0], ways[0][1], ways[1][1])
            for part, block in ways:
                if not isinstance(part, Const):
                    self._begin(block, after=jump)
                    jump = self._jump(part, yes, no)
            return jump
        value = self._emit(test)
        is_test = isinstance(test, Node) and test.form == "op" and test.subject.is_test
        return f"br i1 {f'{value}.c' if is_test else self._value(f'icmp ne i64 {value}, 0')}, label %{yes}, label %{no}"

    def _place(self, variable: Var) -> str:
        self.variables[variable] = self._module.variables.setdefault(variable, len(self._module.variables))
        return f"${self.variables[variable]}"

    def _number(self, buffer: Buffer) -> int:
        return self._module.buffers.setdefault(buffer, len(self._module.buffers))

    def _element(self, buffer: Buffer, index: Code) -> tuple[str, str]:
        """The element's type, and the text that addresses it."""
        n, element, offset = self._number(buffer), _ELEMENTS[buffer.array.dtype.name], self._emit(index)
        address = self._value(f"getelementptr {element}, ptr {self._value(f'load ptr, ptr @base{n}')}, i64 {offset}")
        return element, f"ptr {address}, !tbaa !{2 * n + 2}"

    def _op(self, node: Node, *operands: Code) -> str:
        operator: Operator = node.subject
        values, result = [self._emit(operand) for operand in operands], f"%{self._fresh()}"
        self._lines.append(operator.llvm.format(*values, r=result))
        return result

    def _if(self, node: Node, test: Code, yes: Code, no: Code) -> str | None:
        then, otherwise, join = self._fresh(), self._fresh(), self._fresh()
        if no is NOTHING or yes is NOTHING:
            self._begin(then, after=self._jump(test, *((then, join) if no is NOTHING else (join, then))))
            self._emit(yes if no is NOTHING else no)
            self._begin(join, after=f"br label %{join}")
            return None
        self._begin(then, after=self._jump(test, then, otherwise))
        arrivals = []
        for branch, following in ((yes, otherwise), (no, join)):
            value = self._emit(branch)
            arrivals.append(f"[{value}, %{self._block}]")
            self._begin(following, after=f"br label %{join}")
        return None if node.kind == VOID else self._value(f"phi {node.kind} {', '.join(arrivals)}")

    def _seq(self, _: Node, *steps: Code) -> str | None:
        values = [self._emit(step) for step in steps]
        return values[-1] if values else None

    def _while(self, _: Node, test: Code, body: Code) -> None:
        head, inside, done = self._fresh(), self._fresh(), self._fresh()
        self._begin(head, after=f"br label %{head}")
        self._begin(inside, after=self._jump(test, inside, done))
        self._emit(body)
        self._begin(done, after=f"br label %{head}")

    def _set(self, node: Node, value: Code) -> None:
        self._lines.append(f"store {value.kind} {self._emit(value)}, ptr {self._place(node.subject)}")

    def _load(self, node: Node, index: Code) -> str:
        element, address = self._element(node.subject, index)
        value = self._value(f"load {element}, {address}")
        return value if element == node.kind else self._value(f"sext {element} {value} to i64")

    def _store(self, node: Node, index: Code, stored: Code) -> None:
        element, address = self._element(node.subject, index)
        value = self._emit(stored)
        if element != stored.kind:
            value = self._value(f"trunc i64 {value} to {element}")
        self._lines.append(f"store {element} {value}, {address}")

    def _prefetch(self, node: Node, index: Code) -> None:
        address, _, _ = self._element(node.subject, index)[1].partition(",")
        self._lines.append(f"call void @llvm.prefetch.p0({address}, i32 0, i32 3, i32 1)")

    def _room(self, node: Node) -> str:
        return self._value(f"load i64, ptr @room{self._number(node.subject)}")

    def _call(self, node: Node) -> str | None:
        status = self._value(f"call i64 {self._module.function(node.subject).name}(ptr %returned)")
        failed, fine = self._fresh(), self._fresh()
        self._begin(failed, after=f"br i1 {self._value(f'icmp ne i64 {status}, 0')}, label %{failed}, label %{fine}")
        self._begin(fine, after=f"ret i64 {status}")
        return None if node.kind == VOID else self._value(f"load {node.kind}, ptr %returned")

    def _fail(self, node: Node, *operands: Code) -> None:
        for i, operand in enumerate(operands):
            value, base = self._emit(operand), self._value("load ptr, ptr @operands")
            address = self._value(f"getelementptr i64, ptr {base}, i64 {i}")
            self._lines.append(f"store {operand.kind} {value}, ptr {address}")
        self._module.failures.append((node.subject, [operand.kind for operand in operands]))
        self._begin(self._fresh(), after=f"ret i64 {len(self._module.failures)}")
