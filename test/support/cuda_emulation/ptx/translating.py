"""One kernel's PTX as C++: a function for each opcode, and `advance`, which calls them in turn."""

import re
import struct
from dataclasses import replace

from support.cuda_emulation.ptx import opcodes
from support.cuda_emulation.ptx.flow import JUMPS, Flow
from support.cuda_emulation.ptx.parsing import NotCovered, Register, Variable

SPECIAL = [f"%{name}.{axis}" for name in ("ctaid", "tid", "ntid", "nctaid") for axis in "xyz"]
SPECIAL += ["%laneid", "%warpid", *(f"%lanemask_{test}" for test in ("eq", "lt", "le", "gt", "ge"))]
SPACES = {"global": 0, "const": 1, "shared": 2, "local": 3, "param": 3}
_HINT = re.compile(  # about caches and ordering, which cannot matter to one warp at a time
    r"\.(volatile|weak|relaxed|acquire|release|acq_rel|cta|gpu|sys|nc|c[agsv]|lu|w[bt]|L[12]::\w+)\b"
)
_WARP_WIDE = ("shfl.sync", "vote.sync", "match.", "redux.sync", "bar.warp.sync")
_NO_EFFECT = ("nop", "membar", "fence", "prefetch", "nanosleep")
_VOTES = {"popc": "all_votes", "or": "all_votes > 0", "and": "!all_votes"}


def literal(text, kind):
    """The bits of a number."""
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
        return int(text[2:], 16)
    if re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d+)?", text):
        return int.from_bytes(struct.pack("<d" if kind == "f64" else "<f", float(text)), "little")
    try:
        return (32 if text == "WARP_SZ" else int(text.rstrip("U"), 0)) % 2**64
    except ValueError:
        raise NotCovered(f"the operand {text}") from None


def _issue_slots(step):
    """An Orin has 2 units for float64 beside 128 for float32, and divides in about ten steps."""
    name, *kinds = step.opcode.split(".")
    if "f64" not in kinds or name in ("ld", "st", "mov", "selp"):
        return 1
    return 640 if name in ("div", "rcp", "sqrt") else 64


class Translation:
    """`cpp` is the code. `constants` and `sites` give a meaning to the numbers in it."""

    def __init__(self, code):
        self.constants, self.sites = {}, [None]
        # "_" is PTX's unused result. Names that start with "#" are our own temporaries.
        self._registers = {name: index for index, name in enumerate([*SPECIAL, "_"])}
        self._functions, self._barriers, self._missing = {}, [], {}
        self._flow = flow = Flow(code)
        every = set(range(len(flow.blocks)))
        meets = [i for i in every if any(s.opcode.startswith(_WARP_WIDE) for s in flow.blocks[i])]
        self._will_meet = flow.leading_to(meets, every)
        body = "\n".join(map(self._part, flow.order(every)))
        if self._missing:
            raise NotCovered(", ".join(f"{what} at {at}" for what, at in self._missing.items()))
        resume = "".join(f"case {site}: goto after{site};" for site in self._barriers)
        self.cpp = "\n".join(f"OP void op{i}{text}" for text, i in self._functions.items())
        self.cpp += f"""
const u32 REGISTERS = {len(self._registers)}, CONSTANTS = {len(self.constants)};
const u32 BASIC_BLOCKS = {len(flow.blocks)};
__attribute__((optimize("O1"))) static u32 advance(Warp& w, Reg* R, const Reg* K, u32* waiting) {{
u32 here = w.present, on;
switch (w.resume) {{ {resume} }}
{body}
return 0;
}}"""

    def _part(self, part):
        if isinstance(part, list):
            body = "\n".join(map(self._part, part))
            hang = f'fail({len(self.sites) - 1}, 0, "%s", "a loop does not end")'
            return f"do {{ if (++w.turns >> 26) {hang};\n{body}\n}} while (waiting[{part[0]}]);"
        block, flow = self._flow.blocks[part], self._flow
        lines = [f"if ((here = waiting[{part}])) {{ waiting[{part}] = 0;"]
        lines.append(f"launch->instructions += {sum(map(_issue_slots, block))};")
        for step in block:
            self.sites.append(step)
            self._step = step
            try:
                guard = f" & lanes({self._operand(step.guard)})" if step.guard else ""
                lines.append(f"on = here{guard}; {self._statement(step)}")
            except NotCovered as error:
                self._missing.setdefault(str(error) or f"the instruction {step.opcode}", step.place)
        if block and block[-1].opcode in JUMPS:
            lines.append(f"here &= ~on; {self._send('on', flow.taken.get(part))}")
        return "\n".join([*lines, self._send("here", flow.next.get(part)), "}"])

    def _send(self, mask, target):
        leave = (
            "" if target in self._will_meet or not self._will_meet else f"w.expected &= ~{mask};"
        )
        return leave if target is None else f"{leave} waiting[{target}] |= {mask};"

    def _operand(self, text):
        if text[0] == "!":
            return f"negated({self._operand(text[1:])})"
        meaning = self._step.scope.get(text, text)
        if isinstance(meaning, Register) or text in self._registers or text[0] == "#":
            return f"R[{self._registers.setdefault(meaning, len(self._registers))}]"
        if not isinstance(meaning, Variable):
            meaning = literal(text, self._step.opcode[-3:])
        return f"K[{self.constants.setdefault(meaning, len(self.constants))}]"

    def _call(self, body, results, operands):
        parameters = [f"Reg& d{i}" for i in range(len(results))]
        parameters += [f"In s{i}" for i in range(len(operands))]
        function = f"({', '.join(['u32 on', *parameters])}) {{ {body} }}"
        index = self._functions.setdefault(function, len(self._functions))
        return f"op{index}({', '.join(['on', *map(self._operand, [*results, *operands])])});"

    def _statement(self, step):
        opcode, site = step.opcode, len(self.sites) - 1
        first = opcode.split(".")[0]
        if opcode in JUMPS or first in _NO_EFFECT:
            return ""
        if opcode == "trap":
            return f'if (on) fail({site}, __builtin_ctz(on), "%s", "a trap or a failed assert");'
        if opcode.startswith(_WARP_WIDE):
            meet = f"meet(on, {self._operand(step.operands[-1])}, {site});"
            if first == "bar":
                return meet
            result, value, *rest = step.operands  # copied, as the result may overwrite it
            copy = f"{self._operand('#0')} = {self._operand(value)};"
            return meet + copy + self._arithmetic(replace(step, operands=[result, "#0", *rest]))
        if first in ("bar", "barrier"):
            return self._barrier(step, site)
        if first in ("ld", "ldu", "st", "atom", "red"):
            return self._access(step, site)
        if first == "mov" and "{" in "".join(step.operands):
            return self._packing(int(opcode[-2:]), *step.operands)
        return self._pairwise(step) if "16x2" in opcode else self._arithmetic(step)

    def _arithmetic(self, step):
        result_count, operand_count, body = opcodes.lanewise(step.opcode)
        results, operands = step.operands[0].split("|"), step.operands[1:]
        if opcodes.uses_carry(opcodes.split(step.opcode)[0]):
            results += ["#carry"] if ".cc" in step.opcode else []
            operands = [*operands, "#carry"]
        if len(operands) != operand_count:
            raise NotCovered
        return self._call(body, [*results, "_"][:result_count], operands)

    def _packing(self, bits, target, source):
        parts = (target if "{" in target else source).strip("{}").split(",")
        size, indices = bits // len(parts), range(len(parts))
        if bits not in (16, 32, 64):
            raise NotCovered
        if "{" in target:
            puts = "".join(f"put(d{i}, l, on, u{size}(a >> {i * size}));" for i in indices)
            return self._call(
                f"ALL_LANES {{ auto a = get<u{bits}>(s0, l); {puts} }}", parts, [source]
            )
        value = " | ".join(f"u{bits}(get<u{size}>(s{i}, l)) << {i * size}" for i in indices)
        return self._call(f"ALL_LANES put(d0, l, on, {value});", [target], parts)

    def _pairwise(self, step):
        """An instruction on two halves, as two on one."""
        result, *operands = step.operands
        opcode, code = re.sub(r"(?<=\.[su])32", "16", step.opcode).replace("x2", ""), ""
        if opcode.startswith("cvt"):
            halves = [operands[1]], [operands[0]]
        else:
            halves = [[f"#{half}{i}" for i in range(len(operands))] for half in ("low", "high")]
            for operand, low, high in zip(operands, *halves, strict=True):
                code += self._packing(32, f"{{{low},{high}}}", operand)
        targets = result.split("|") if "|" in result else ["#0", "#1"]
        for target, half in zip(targets, halves, strict=True):
            code += self._arithmetic(replace(step, opcode=opcode, operands=[target, *half]))
        return code if "|" in result else code + self._packing(32, result, "{#0,#1}")

    def _barrier(self, step, site):
        form = r"bar(?:rier)?(?:\.cta)?\.(?:sync|red\.(popc|or|and))(?:\.aligned)?(?:\.\w+)?"
        found = re.fullmatch(form, step.opcode)
        if not found or step.guard or len(step.operands) != (3 if found[1] else 1):
            raise NotCovered
        self._barriers.append(site)
        before = after = ""
        if vote := found[1]:  # "and" counts the votes against
            voters = f"{'~' * (vote == 'and')}lanes({self._operand(step.operands[2])})"
            before = f"votes += __builtin_popcount(on & {voters});"
            put = f"ALL_LANES put(d0, l, on, u32({_VOTES[vote]}));"
            after = self._call(put, step.operands[:1], [])
        absent = f'fail({site}, __builtin_ctz(~on), "%s", "some threads missed a barrier")'
        wait = f"return w.resume = {site}; after{site}: on = here;"
        return f"if (on != w.present) {absent}; {before} {wait} {after}"

    def _access(self, step, site):
        name, _, types = opcodes.split(_HINT.sub("", step.opcode).replace("x2", ""))
        form = rf"(\w+)(?:\.({'|'.join(SPACES)}))?(?:\.v([24]))?(?:\.([a-z]+))?"
        if not (found := re.fullmatch(form, name)) or len(types) != 1:
            raise NotCovered
        (first, space, count, change), (kind,) = found.groups(), types
        operands = step.operands if first in ("ld", "ldu", "atom") else ["_", *step.operands]
        result, address, *values = operands
        base, _, offset = address.strip("[]").partition("+")
        bits = int(kind.lstrip("bsuf"))
        if change and first in ("atom", "red") and not count:
            use = "READ | WRITE"
            kind, bits = (f"{kind}x2", 32) if "x2" in step.opcode else (kind, bits)
            code = self._call(opcodes.atomic(change, kind), [result], [*values, "0"][:2])
        elif change or len(values) != (first == "st"):
            raise NotCovered
        else:
            use = "WRITE" if values else "READ"
            raw = f"{'s' if kind[0] == 's' else 'u'}{bits}"
            move = f"store<{raw}>" if values else f"load<{raw}, {raw[0]}64>"
            items = (values[0] if values else result).strip("{}").split(",")
            code = "".join(f"{move}(on, {self._operand(r)}, {i});" for i, r in enumerate(items))
        size, space = bits // 8 * int(count or 1), f"Space({SPACES.get(space, 'ANY')})"
        address = f"{self._operand(base)}, {offset or 0}"
        return f"locate(on, {address}, {size}, {space}, {use}, {site}); {code}"
