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


def chained_loop_variables(size: int) -> str:
    """Each variable of a loop is found to be zero only once the next one is."""
    count = size // 3
    zeros = "".join(f"mov.b32 %v{i}, 0;\n" for i in range(count + 1))
    links = "".join(f"st.global.u32 [%data+{4 * i}], %v{i};\nmul.lo.s32 %v{i}, %v{i + 1}, 5;\n" for i in range(count))
    latch = f"shr.u32 %v{count}, %a, 3;\nshr.u32 %x, %x, 1;\nsetp.ne.u32 %p, %x, 0;\n@%p bra L;\n"
    return f".reg .b32 %v<{count + 1}>;\nand.b32 %a, %y, 7;\n{zeros}L:\n{links}{latch}"


def shared_jump_table(size: int) -> str:
    """An interpreter: each case ends by jumping through the one table of all cases."""
    count = size // 5
    cases = "".join(f"L{i}:\n{step(i)}setp.lt.u32 %p, %x, {count};\n@%p brx.idx %x, cases;\n" for i in range(count))
    return f"cases: .branchtargets {', '.join(f'L{i}' for i in range(count))};\n{cases}"


def chained_single_uses(size: int) -> str:
    """Each match of `single-use` in user.rules takes away a use that kept the one before it from matching."""
    count = size // 4
    masks = "".join(f"xor.b32 %v{i}, %y, {i + 1};\n" for i in range(count + 1))
    links = "".join(
        f"min.u32 %a, %v{i + 1}, %v{i};\nmax.u32 %b, %a, %v{i + 1};\nst.global.u32 [%data+{4 * i}], %b;\n"
        for i in range(count)
    )
    return f".reg .b32 %v<{count + 1}>;\n{masks}{links}"


def contractions(size: int) -> str:
    """Products that ptxas may fuse with their sums, with a branch between each two."""
    branch = "setp.lt.f32 %p, %g, {0}.0;\n@%p bra L{0};\nneg.f32 %g, %g;\nL{0}:\n"
    pairs = "".join(f"mul.f32 %f, %g, %g;\n{branch.format(i)}add.f32 %g, %f, %g;\n{step(i)}" for i in range(size // 8))
    return f".reg .b32 %f, %g;\nld.global.f32 %g, [%data+8];\n{pairs}st.global.f32 [%data+8], %g;\n"


def warp_sums(size: int) -> str:
    """Reductions that become `redux` where the warp has met again, each after a divergent branch."""
    total = "".join(f"shfl.sync.bfly.b32 %a, %x, {1 << i}, 31, -1;\nadd.s32 %x, %x, %a;\n" for i in range(5))
    branch = "setp.lt.u32 %p, %b, {0};\n@%p bra L{0};\nnot.b32 %x, %x;\nL{0}:\n"
    sums = "".join(branch.format(i + 1) + total for i in range(size // 13))
    return f"mov.u32 %b, %tid.x;\nadd.s32 %b, %b, %y;\n{sums}"


def decided_branches(size: int) -> str:
    """Each branch folds, and the code that it skips goes."""
    skip = "or.b32 %b, %x, 64;\nsetp.gt.u32 %p, %b, 9;\n@%p bra L{0};\nnot.b32 %x, %x;\nL{0}:\n"
    return "".join(skip.format(i) + step(i) for i in range(size // 7))


SHAPES: dict[str, Shape] = {
    "straight line": straight_line,
    "a branch every five instructions": branches,
    "one register redefined under guards": guarded_redefinitions,
    "an inner scope on each line": inner_scopes,
    "one deep loop nest": loop_nest,
    "one deep loop nest, a counter for each loop": loop_nest_with_counters,
    "two billion registers declared": huge_declaration,
    "all on one line": one_line,
    "loop variables that each bound the one before": chained_loop_variables,
    "one jump table shared by all its cases": shared_jump_table,
    "matches of a user's rule that each enable the one before": chained_single_uses,
    "a branch between each product and its sum": contractions,
    "a warp reduction after each branch": warp_sums,
    "a decided branch every seven instructions": decided_branches,
}

# Those that are run with user.rules.
NEED_USER_RULES = {chained_single_uses}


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
