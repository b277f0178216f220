"""Modules of one huge function, each in a shape that tempts an analysis into quadratic time or memory.

Every shape is built from steps that rules rewrite and whose results reach a store, so no work can be skipped.
"""

from collections.abc import Callable

# A shape returns the body for about this many instructions. It reads %x, %y and %p, and leaves its result in %x.
Shape = Callable[[int], str]


def step(i: int) -> str:
    """Three instructions that mix a field of %x back into it."""
    return f"bfe.u32 %a, %x, {1 + i % 19}, 5;\nxor.b32 %b, %a, %y;\nadd.s32 %x, %x, %b;\n"


def single_assignments(size: int, declared: int, spacing: int) -> str:
    """A chain in which each register is written once, as compilers emit it."""
    body = [f".reg .b32 %r<{declared}>;\nmov.b32 %r0, %x;\n"]
    for i in range(size // 3):
        last, field, mixed, total = (f"%r{(3 * i + offset) * spacing}" for offset in range(4))
        body.append(f"bfe.u32 {field}, {last}, {1 + i % 19}, 5;\nxor.b32 {mixed}, {field}, %y;\n")
        body.append(f"add.s32 {total}, {last}, {mixed};\n")
    return "".join(body) + f"mov.b32 %x, %r{size // 3 * 3 * spacing};\n"


def straight_line(size: int) -> str:
    return single_assignments(size, declared=size + 1, spacing=1)


def huge_declaration(size: int) -> str:
    declared = 2_000_000_000
    return single_assignments(size, declared, spacing=declared // (size + 1))


def one_line(size: int) -> str:
    return straight_line(size).replace("\n", " ") + "\n"


def branches(size: int) -> str:
    return "".join(f"setp.lt.u32 %p, %x, {i + 1};\n@%p bra L{i};\n{step(i)}L{i}:\n" for i in range(size // 5))


def guarded_redefinitions(size: int) -> str:
    return "".join(
        f"bfe.u32 %a, %x, {1 + i % 19}, 5;\nsetp.ne.u32 %p, %a, %y;\n@%p add.s32 %x, %x, %a;\n"
        for i in range(size // 3)
    )


def inner_scopes(size: int) -> str:
    return "".join(
        f"{{ .reg .b32 %t; bfe.u32 %t, %x, {1 + i % 19}, 5; add.s32 %x, %x, %t; }}\n" for i in range(size // 2)
    )


def loop_nest(size: int) -> str:
    depth = size // 5
    heads = (f"L{i}:\n{step(i)}" for i in range(depth))
    latches = (f"setp.lt.u32 %p, %x, {i + 1};\n@%p bra L{i};\n" for i in reversed(range(depth)))
    return "".join(heads) + "".join(latches)


def loop_nest_with_counters(size: int) -> str:
    """Each loop has a register of its own, live in all the loops inside it."""
    depth = size // 7
    heads = (f"mov.b32 %i{i}, 0;\nL{i}:\n{step(i)}" for i in range(depth))
    latches = (f"add.s32 %i{i}, %i{i}, 1;\nsetp.lt.u32 %p, %i{i}, %y;\n@%p bra L{i};\n" for i in reversed(range(depth)))
    return f".reg .b32 %i<{depth}>;\n" + "".join(heads) + "".join(latches)


SHAPES: dict[str, Shape] = {
    "straight line": straight_line,
    "a branch every five instructions": branches,
    "one register redefined under guards": guarded_redefinitions,
    "an inner scope on each line": inner_scopes,
    "one deep loop nest": loop_nest,
    "one deep loop nest, a counter for each loop": loop_nest_with_counters,
    "two billion registers declared": huge_declaration,
    "all on one line": one_line,
}


def module(shape: Shape, size: int) -> str:
    return f"""\
.version 8.0
.target sm_90
.address_size 64

.visible .entry grow(.param .u64 data)
{{
.reg .pred %p;
.reg .b32 %a, %b, %x, %y;
.reg .b64 %data;
ld.param.u64 %data, [data];
ld.global.v2.u32 {{%x, %y}}, [%data];
{shape(size)}st.global.u32 [%data], %x;
ret;
}}
"""
