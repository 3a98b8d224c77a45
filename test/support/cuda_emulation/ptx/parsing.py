"""PTX text to a flat list of labels and instructions for each kernel. Calls are inlined."""

import math
import re
from collections import ChainMap
from dataclasses import dataclass

_FUNCTION = re.compile(r"\.(?:entry|func)\s*(\([^)]*\))?\s*([\w$]+)\s*(\([^)]*\))?([^{;]*)\{")
_STATEMENT = re.compile(r"\s*(?:([{}])|([\w$]+)\s*:(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)(.*)", re.S)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,]+")
_VARIABLE = re.compile(
    r"\.(global|const|shared|local|param)\s+(?:\.align \d+\s+)?\.([bsuf]\d+)\s+(?:\.\w+[\s\d]+)*"
    r"([\w$]+)((?:\[\d*\])*)(?:\s*=([^;]*))?"
)


class NotCovered(Exception):
    """PTX that the translation cannot run."""


class Register:
    """Known by its identity, as inlined functions repeat names."""


class Label:
    """Known by its identity too."""


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    size: int  # 0 for dynamic shared memory
    initial: list[str]


@dataclass
class Instruction:
    opcode: str
    operands: list[str]
    guard: str | None
    scope: ChainMap  # what its names mean
    place: str  # file:line


def _variables(text):
    found = {}
    for space, kind, name, shape, initial in _VARIABLE.findall(text):
        count = math.prod(int(n or 0) for n in re.findall(r"\[(\d*)\]", shape))
        values = re.findall(r"[^\s,{}]+", initial)
        found[name] = Variable(name, space, kind, count * int(kind[1:]) // 8, values)
    return found


class Program:
    def __init__(self, ptx):
        self._files = dict(re.findall(r'\.file\s+(\d+) "(?:[^"]*/)?([^"]*)"', ptx))
        ptx = re.sub(r"\.loc\s+(\d+) (\d+).*", r".loc \1 \2;", re.sub(r"//.*", "", ptx))
        self._functions, outside, end = {}, "", 0
        while head := _FUNCTION.search(ptx, end):
            outside, depth = outside + ptx[end : head.start()], 1
            for brace in re.compile("[{}]").finditer(ptx, head.end()):
                if not (depth := depth + (1 if brace[0] == "{" else -1)):
                    break
            end = brace.end()
            self._functions[head[2]] = head, ptx[head.end() : brace.start()]
        self.variables = _variables(outside + ptx[end:])

    def kernel(self, name):
        """Its parameters, its code, and the most threads that a block may have."""
        head, _ = self._functions[name]
        parameters = _variables(head[3] or "")
        bounds = re.search(r"\.maxntid ([\d, ]+)", head[4])
        most = math.prod(map(int, bounds[1].split(","))) if bounds else 1024
        return list(parameters.values()), list(self._code((name,), parameters)), most

    def _code(self, calls, parameters):
        scope, place = ChainMap({"return": Label()}, parameters, self.variables), "?"
        for brace, label, text in _STATEMENT.findall(self._functions[calls[-1]][1]):
            if brace:
                scope = scope.new_child() if brace == "{" else scope.parents
            elif label:
                yield scope.setdefault(label, Label())
            elif text.startswith(".loc "):
                _, file, line = text.split()
                place = f"{self._files.get(file)}:{line}" if line != "0" else place
            elif declared := re.match(r"\.reg\s*\.\w+\s+([^.]*)$", text):
                for name, count in re.findall(r"([\w$%]+)(?:<(\d+)>)?", declared[1]):
                    names = [f"{name}{n}" for n in range(int(count))] if count else [name]
                    scope.update({name: Register() for name in names})
            elif _VARIABLE.match(text):
                scope.update(_variables(text))
            elif text and not text.startswith(".pragma"):
                guard, opcode, rest = _INSTRUCTION.match(text).groups()
                operands = _OPERAND.findall(re.sub(r"\s", "", rest))
                step = Instruction(opcode, operands, guard, scope, place)
                if opcode.startswith("call") and not guard:
                    yield from self._inlined(step, calls)
                elif opcode.startswith("ret") and len(calls) > 1:
                    yield Instruction("bra", ["return"], guard, scope, place)
                else:
                    yield step
        yield scope["return"]

    def _inlined(self, call, calls):
        (name,) = (operand for operand in call.operands[:2] if operand[0] != "(")
        if name == "__assertfail":
            yield Instruction("trap", [], None, call.scope, call.place)
            return
        if name in calls or name not in self._functions:
            raise NotCovered(f"a recursive or external call, of {name} at {call.place}")
        head, _ = self._functions[name]
        given = [call.scope[n] for n in re.findall(r"[\w$]+", str(call.operands)) if n != name]
        formal = _variables(f"{head[1]} {head[3]}")
        yield Instruction("nop", [], None, call.scope, call.place)  # the call is issued too
        yield from self._code((*calls, name), dict(zip(formal, given, strict=True)))
