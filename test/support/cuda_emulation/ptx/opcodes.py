"""What each opcode computes for one thread, as the body of a C++ function over a warp.

In the formulas, a to e are the operands, T is the opcode's type and W is twice as wide.
"""

import re

from support.cuda_emulation.ptx.parsing import NotCovered

_TYPE = re.compile(r"[bsuf](8|16|32|64)|bf16|pred")
_MODES = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}
_TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_OPTIONS = {"rn", "ftz", "noftz", "sat", "approx", "full", "sync", *_MODES, *_TO_WHOLE}
_SAME_TYPE = {
    "mov": "a", "add": "a + b", "sub": "a - b", "mul": "a * b", "fma": "fma(a, b, c)",
    "mul.lo": "a * b", "mul.hi": "W(a) * b >> BITS<T>", "mad": "fma(a, b, c)",
    "mad.lo": "a * b + c", "mad.hi": "T(W(a) * b >> BITS<T>) + c",
    "mul24.lo": "(a << 8 >> 8) * (b << 8 >> 8)", "mad24.lo": "(a << 8 >> 8) * (b << 8 >> 8) + c",
    "div": "divide(a, b)", "rem": "a - divide(a, b) * b", "sad": "c + (a < b ? b - a : a - b)",
    "abs": "abs(a)", "neg": "-a", "min": "least(a, b)", "max": "most(a, b)",
    "min.NaN": "a != a || b != b ? NAN : least(a, b)", "copysign": "copysign(b, a)",
    "max.NaN": "a != a || b != b ? NAN : most(a, b)", "fma.relu": "max(fma(a, b, c), 0.0)",
    "and": "a & b", "or": "a | b", "xor": "a ^ b", "not": "~a", "cnot": "!a", "brev": "reversed(a)",
    "rcp": "1 / a", "sqrt": "sqrt(a)", "rsqrt": "1 / sqrt(f64(a))", "sin": "sin(a)",
    "cos": "cos(a)", "lg2": "log2(a)", "ex2": "exp2(a)", "tanh": "tanh(a)",
    "prmt": "permuted(joined(a, b), c)", "lop3": "looked_up(a, b, c, d)",
    "shf.l.wrap": "joined(a, b) << (c & 31) >> 32", "shf.r.wrap": "joined(a, b) >> (c & 31)",
    "shf.l.clamp": "joined(a, b) << min(c, 32u) >> 32",
    "shf.r.clamp": "joined(a, b) >> min(c, 32u)",
    "cvta.global": "a", "cvta.to.global": "a", "cvta.const": "a", "cvta.to.const": "a",
    **{f"cvta.{space}": "WINDOW + a" for space in ("shared", "local", "param")},
    **{f"cvta.to.{space}": "a - WINDOW" for space in ("shared", "local", "param")},
}  # fmt: skip
_ALL_EQUAL = "(equal_lanes(s0, a) & on & b) == (on & b)"
_MIXED = {  # the operands' types, and each result's type and formula
    "mul.wide": ("T T", "W", "W(a) * b"),
    "mad.wide": ("T T W", "W", "W(a) * b + c"),
    "shl": ("T u32", "T", "b < BITS<T> ? a << b : 0"),
    "shr": ("T u32", "T", "b < BITS<T> ? a >> b : a < 0 ? -1 : 0"),
    "selp": ("T T u32", "T", "c & 1 ? a : b"),
    "popc": ("T", "u32", "__builtin_popcountll(a)"),
    "clz": ("T", "u32", "zeros_above(a)"),
    "bfind": ("T", "u32", "top_bit(a)"),
    "bfind.shiftamt": ("T", "u32", "top_bit(a) == ~0u ? ~0u : BITS<T> - 1 - top_bit(a)"),
    "bfe": ("T u8 u8", "T", "extracted(a, b, c)"),
    "bfi": ("T T u8 u8", "T", "inserted(a, b, c, d)"),
    "testp.finite": ("T", "pred", "isfinite(a)"),
    "testp.infinite": ("T", "pred", "isinf(a)"),
    "testp.number": ("T", "pred", "a == a"),
    "testp.notanumber": ("T", "pred", "a != a"),
    "vabsdiff4": ("T T T", "T", "byte_gaps<T>(a, b, 8)"),
    "vabsdiff4.add": ("T T T", "T", "byte_gaps<T>(a, b, 0) + c"),
    "activemask": ("", "u32", "on"),
    "vote.ballot": ("pred u32", "u32", "lanes(s0) & on & b"),
    "vote.any": ("pred u32", "pred", "lanes(s0) & on & b"),
    "vote.all": ("pred u32", "pred", "!(~lanes(s0) & on & b)"),
    "vote.uni": ("pred u32", "pred", _ALL_EQUAL),
    "match.any": ("T u32", "u32", "equal_lanes(s0, a) & on & b"),
    "match.all": ("T u32", "u32", f"{_ALL_EQUAL} ? on & b : 0", "pred", _ALL_EQUAL),
}
for _mode in "up", "down", "bfly", "idx":
    _from = f"shuffled('{_mode[0]}', l, b & 31, c)"
    _value = f"{_from} < 0 ? a : peek(s0, on, {_from})"
    _MIXED[f"shfl.{_mode}"] = "u32 s32 s32 u32", "u32", _value, "pred", f"{_from} >= 0"
for _name in "add", "min", "max", "and", "or", "xor":
    _fold = f"folded<T>(s0, on & b, [](T a, T b) {{ return {_SAME_TYPE[_name]}; }})"
    _MIXED[f"redux.{_name}"] = "T u32", "T", _fold
_COMPARISONS = {
    "eq": "a == b", "ne": "(a < b) | (a > b)", "lt": "a < b", "le": "a <= b", "gt": "a > b",
    "ge": "a >= b", "lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b",
    "equ": "!((a < b) | (a > b))", "neu": "a != b", "ltu": "!(a >= b)", "leu": "!(a > b)",
    "gtu": "!(a <= b)", "geu": "!(a < b)", "num": "a == a && b == b", "nan": "a != a || b != b",
}  # fmt: skip
_ATOMICS = {
    **{name: _SAME_TYPE[name] for name in ("add", "min", "max", "and", "or", "xor")},
    "exch": "b", "cas": "a == b ? c : a", "inc": "a >= b ? 0 : a + 1",
    "dec": "!a || a > b ? b : a - 1",
}  # fmt: skip
_CARRY = re.compile(r"(add|sub|mad)(c?)(\.lo|\.hi)?(\.cc)?")


def split(opcode):
    """Its name with the modifiers that choose the formula, its other modifiers, and its types."""
    parts = opcode.split(".")
    types = [re.sub(r"^b(?=\d)", "u", part) for part in parts if _TYPE.fullmatch(part)]
    name = ".".join(part for part in parts if part not in _OPTIONS and not _TYPE.fullmatch(part))
    return name, _OPTIONS.intersection(parts), types


def uses_carry(name):
    return bool((found := _CARRY.fullmatch(name)) and (found[2] or found[4]))


def _conversion(options, to, source):
    value = next((f"{_TO_WHOLE[o]}(a)" for o in options if o in _TO_WHOLE), "a")
    if "f" in to:
        return source, to, value
    if "f" in source:
        value = f"to_integer<{to}>({value}, {int(source == 'f64' or to[1:] == '64')})"
    elif "sat" in options:
        value = f"clamped<{to}>(a)"
    return source, to[0] + "64", f"{to}({value})"  # the register may be wider than the type


def _formula(name, options, types):
    first, *rest = name.split(".")
    if name == "cvt":
        return _conversion(options, *types)
    if "sat" in options and "f" not in types[0]:
        return "T T", "T", f"clamped<T>(s64(a) {({'add': '+', 'sub': '-'})[name]} b)"
    if first in ("set", "setp"):
        join = {"": "", "and": "& c", "or": "| c", "xor": "^ c"}["".join(rest[1:])]
        test, operands = f"({_COMPARISONS[rest[0]]})", "T T pred" if join else "T T"
        if first == "setp":
            return operands, "pred", f"{test} {join}", "pred", f"!{test} {join}"
        return operands, types[0], f"({test} {join}) ? {1 if 'f' in types[0] else -1} : 0"
    if uses_carry(name):  # the flag is an extra operand and an extra result
        base, carried, half, _ = _CARRY.fullmatch(name).groups()
        x, y, flag = (_SAME_TYPE["mul" + half], "c", "d") if half else ("a", "b", "c")
        sign, bits = "-" if base == "sub" else "+", "make_unsigned_t<T>"
        total = f"(u128({bits}({x})) {sign} {bits}({y}) {sign} {flag if carried else 0})"
        return "T T T pred" if half else "T T pred", "T", total, "pred", f"{total} >> BITS<T> & 1"
    if name == "dp4a":
        return "T T T", "T", f"c + dot_bytes<{types[0][0]}8, {types[1][0]}8>(a, b)"
    if name == "div" and "approx" in options:  # a GPU multiplies by the reciprocal
        return "T T", "T", "a * ftz(1 / b)"
    if name in ("rcp", "rsqrt") and options == {"approx", "ftz"} and types == ["f64"]:
        return "T", "T", f"upper_word({_SAME_TYPE[name].replace('a', 'upper_word(a)')})"
    if name == "not" and types == ["pred"]:
        return "T", "T", "!a"
    if formula := _SAME_TYPE.get(name):
        return "T " * len(set(re.findall(r"\b[a-e]\b", formula))), "T", formula
    return _MIXED[name]


def lanewise(opcode):
    """The number of results and of operands, and the function's body."""
    name, options, types = split(opcode)
    try:
        operands, *results = _formula(name, options, types)
        kind = types[-1]
    except (KeyError, IndexError, TypeError):
        raise NotCovered from None
    if "ftz" in options and kind in ("f16", "bf16") and "f32" not in types:
        raise NotCovered
    wide = f"{kind[0]}{2 * int(kind[1:])}" if kind[0] in "su" else kind
    lines, operands = [], operands.split()
    for index, operand in enumerate(kind if each == "T" else each for each in operands):
        value = f"get<{operand}>(s{index}, l)"
        if operand in ("f16", "bf16") or (operand == "f32" and "ftz" in options):
            value = f"{'ftz' if operand == 'f32' else 'f64'}({value})"
        lines.append(f"const auto {'abcde'[index]} = {value};")
    for index, (result, value) in enumerate(zip(results[::2], results[1::2], strict=True)):
        result = kind if result == "T" else result
        value = f"saturated({value})" if "sat" in options and "f" in result else value
        if result == "f32" and name not in ("mov", "selp", "copysign"):
            value = f"one_nan(ftz({value}))" if "ftz" in options else f"one_nan({value})"
        lines.append(f"put(d{index}, l, on, {result}({value}));")
    mode = "".join(f"Rounding mode({_MODES[o]});" for o in options if o in _MODES)
    body = f"using T = {kind}; using W = {wide}; {mode} ALL_LANES {{ {' '.join(lines)} }}"
    return len(results) // 2, len(operands), body


def atomic(name, kind):
    if name not in _ATOMICS:
        raise NotCovered
    value = "ftz(ftz(a) + ftz(b))" if (name, kind) == ("add", "f32") else _ATOMICS[name]
    if kind.endswith("x2"):
        kind, value = "u32", f"add_pairs<{kind[:-2]}>(a, b)"
    return f"""using T = {kind}; EACH_ACTIVE {{
        const T a = *(T*)place[l], b = get<T>(s0, l), c = get<T>(s1, l);
        *(T*)place[l] = T({value}); put(d0, l, on, a); }}"""
