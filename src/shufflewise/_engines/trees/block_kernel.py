"""The block kernel, for boosted trees: settle a tree for many rows at once, without branches.

A slot holds one byte for each row of a block. A node's slot holds the leaf that each row would
reach from there, and a step chooses it from its children's slots. Under a shuffle only the nodes
that test the moved columns, and those between them, are chosen again.

The slots are, in order: one for each leaf, one for each split (from SETTLED), one for each split
under a shuffle (from REDONE), the rows' own lanes (from LANES), and last the moved lanes as each
repeat's donors have them. Positions are cast to unsigned types, which spares Numba a test for
negative ones.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import boolean, uint64, uintp, void
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros

from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import helper, intrinsic, kernel

Ir: TypeAlias = Any
"""An object of Numba's or LLVM's, while code is being emitted."""

BLOCK = 512
"""Rows settled at once. The slots of one tree then stay in the processor's cache."""
VECTOR = 64
"""The bytes in a cache line, and in the widest vector register."""
MOST_LEAVES = 256
"""A leaf's number must fit in a byte."""
SETTLED = MOST_LEAVES
REDONE = 2 * MOST_LEAVES
LANES = 3 * MOST_LEAVES
UNROLLED = 8
"""Rows that change leaf are listed so many at a time, since their number cannot be predicted."""
STEP_FIELDS = ("out", "lane", "mask", "cut", "left", "right", "lanes_per_repeat")
STEP = np.dtype([(name, np.uint32) for name in STEP_FIELDS], align=True)
"""slots[out] = where(slots[lane] & mask <= cut, slots[left], slots[right])

`lanes_per_repeat` is 1 if the lane is the donors', and so has a slot for each repeat, or else 0.
"""


class Forest(NamedTuple):
    """The trees as steps. Each tree's root comes first, and children after their parents."""

    steps: Array
    step_start: Array
    """Each tree's first step, then the number of steps."""
    leaves: Array
    """By output and leaf."""
    leaf_start: Array
    output: Array
    """The first output that each tree adds to."""


class Plan(NamedTuple):
    """What to redo under some shuffles. There is a job for each tree and feature that it tests."""

    job_start: Array
    """Each tree's first job, then the number of jobs."""
    feature: Array
    step_start: Array
    """Each job's first step, then the number of steps."""
    steps: Array


@kernel
def transpose(recoded: Array, slots: Array) -> None:
    """Copy `recoded[repeat, row, lane]` to a slot for each lane and repeat."""
    n_repeats, n_rows, n_lanes = recoded.shape
    for repeat in range(n_repeats):
        for lane in range(n_lanes):
            slot = slots[lane * n_repeats + repeat]
            for row in range(n_rows):
                slot[row] = recoded[repeat, row, lane]
            slot[n_rows:] = 0


@kernel
def plan_jobs(forest: Forest, lane_feature: Array, donated_slot: Array, n_features: int) -> Plan:
    """Plan for features, given the one that moves each lane (or -1) and the lane's donated slot.

    A step is redone if one of the feature's splits is at it or below it. Above the lowest node
    that has all of them below it, nothing need be redone. The first round only counts the steps.
    """
    job_start = np.zeros(len(forest.step_start), np.intp)
    job_feature = np.empty(len(forest.steps), np.intp)
    redo_start = np.zeros(len(forest.steps) + 1, np.intp)
    redo = np.empty(0, STEP)
    n_below = np.zeros(REDONE, np.intp)  # The feature's splits at or below each slot's node.
    for is_writing in (False, True):
        n_jobs = n_redone = 0
        last_tree = np.full(n_features, -1)
        for tree in range(len(forest.output)):
            steps = forest.steps[forest.step_start[tree] : forest.step_start[tree + 1]]
            for first in steps:
                feature = lane_feature[first.lane - LANES]
                if feature < 0 or last_tree[feature] == tree:
                    continue
                for i in range(len(steps) - 1, -1, -1):
                    is_moved = lane_feature[steps[i].lane - LANES] == feature
                    in_children = n_below[steps[i].left] + n_below[steps[i].right]
                    n_below[SETTLED + i] = int(is_moved) + in_children
                for step in steps:
                    in_one_child = max(n_below[step.left], n_below[step.right])
                    if n_below[step.out] and in_one_child < n_below[SETTLED]:
                        if is_writing:
                            redo[n_redone] = step
                            _redirect(redo[n_redone], n_below, feature, lane_feature, donated_slot)
                        n_redone += 1
                last_tree[feature] = tree
                job_feature[n_jobs] = feature
                n_jobs += 1
                redo_start[n_jobs] = n_redone
            job_start[tree + 1] = n_jobs
        if not is_writing:
            redo = np.empty(n_redone, STEP)
    return Plan(job_start, job_feature, redo_start, redo)


@helper
def _redirect(step: Any, n_below: Array, feature: int, lane_feature: Array, donated: Array) -> None:
    """Make a step read the feature's lanes from the donors, and use the slots that are redone."""
    if lane_feature[step.lane - LANES] == feature:
        step.lane = donated[step.lane - LANES]
        step.lanes_per_repeat = 1
    step.out += REDONE - SETTLED
    step.left += REDONE - SETTLED if n_below[step.left] else 0
    step.right += REDONE - SETTLED if n_below[step.right] else 0


def _vector(builder: Ir, slots: Ir, slot: Ir, row: Ir) -> Ir:
    """Emit a pointer to the vector of a slot that starts at a row."""
    first_byte = builder.gep(slots.data, [builder.add(builder.mul(slot, slot.type(BLOCK)), row)])
    return builder.bitcast(first_byte, ir.VectorType(ir.IntType(8), VECTOR).as_pointer())


def _repeated(builder: Ir, number: Ir, n_bits: int = 8) -> Ir:
    """Emit a vector whose every item is the number."""
    item = ir.IntType(n_bits)
    zeros = ir.VectorType(item, VECTOR)(None)
    first = builder.insert_element(zeros, builder.trunc(number, item), number.type(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR)(None))


@intrinsic
def _choose(_: Ir, slots: Ir, out: Ir, lane: Ir, mask: Ir, cut: Ir, left: Ir, right: Ir) -> Ir:
    """Take one step for all the rows of a block, a whole vector at a time."""

    def emit(context: Ir, builder: Ir, signature: Ir, args: Ir) -> None:
        slots = context.make_array(signature.args[0])(context, builder, args[0])
        out, lane, mask, cut, left, right = args[1:]
        masks = _repeated(builder, mask)
        cuts = _repeated(builder, cut)
        for row in map(out.type, range(0, BLOCK, VECTOR)):
            tested, if_left, if_right = (
                builder.load(_vector(builder, slots, slot, row), align=1)
                for slot in (lane, left, right)
            )
            goes_left = builder.icmp_unsigned("<=", builder.and_(tested, masks), cuts)
            chosen = builder.select(goes_left, if_left, if_right)
            builder.store(chosen, _vector(builder, slots, out, row), align=1)

    return void(slots, *[uintp] * 6), emit


@intrinsic
def _same(_: Ir, slots: Ir, one: Ir, other: Ir, row: Ir) -> Ir:
    """Return a bit for each row of the vector that starts at `row`, set where two slots agree."""

    def emit(context: Ir, builder: Ir, signature: Ir, args: Ir) -> Ir:
        slots = context.make_array(signature.args[0])(context, builder, args[0])
        *pair, row = args[1:]
        vectors = [builder.load(_vector(builder, slots, slot, row), align=1) for slot in pair]
        return builder.bitcast(builder.icmp_unsigned("==", *vectors), ir.IntType(VECTOR))

    return uint64(slots, uintp, uintp, uintp), emit


@intrinsic
def _count_bits(_: Ir, bits: Ir) -> Ir:
    return uint64(uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def _compress(_: Ir, rows: Ir, at: Ir, first: Ir, bits: Ir) -> Ir:
    """Write `first + i` for each set bit i, from `rows[at]` on, if one instruction can list them.

    Return whether one can. Up to a vector's length of further items are overwritten.
    """

    def emit(context: Ir, builder: Ir, signature: Ir, args: Ir) -> Ir:
        if "+avx512vbmi2" not in context.codegen().magic_tuple()[2]:
            return cgutils.false_bit
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        at, first, bits = args[1:]
        narrow, wide, flags = (ir.VectorType(ir.IntType(size), VECTOR) for size in (8, 16, 1))
        kind = ir.FunctionType(narrow, [narrow, narrow, flags])
        name = f"llvm.x86.avx512.mask.compress.v{VECTOR}i8"
        places = builder.call(
            cgutils.get_or_insert_function(builder.module, kind, name),
            [narrow(list(range(VECTOR))), narrow(None), builder.bitcast(bits, flags)],
        )
        found = builder.add(builder.zext(places, wide), _repeated(builder, first, n_bits=16))
        builder.store(found, builder.bitcast(builder.gep(data, [at]), wide.as_pointer()), align=1)
        return cgutils.true_bit

    return boolean(rows, uintp, uintp, uint64), emit


@helper
def _run(slots: Array, steps: Array, first: int, end: int, repeat: int) -> None:
    """Take some steps from last to first, so that children are settled before their parents."""
    for i in range(end - 1, first - 1, -1):
        step = steps[uintp(i)]
        lane = step.lane + step.lanes_per_repeat * uintp(repeat)
        _choose(slots, step.out, lane, step.mask, step.cut, step.left, step.right)


@kernel
def add_leaves(slots: Array, forest: Forest, sums: Array) -> None:
    """Add each row's own leaves to `sums[output, row]`."""
    steps, step_start, leaves, leaf_start, output = forest
    for tree in range(len(output)):
        _run(slots, steps, step_start[tree], step_start[tree + 1], 0)
        root = SETTLED if step_start[tree] < step_start[tree + 1] else 0  # It may be one leaf.
        for k in range(len(leaves)):
            value = leaves[k, leaf_start[tree] :]
            total = sums[output[tree] + k]
            for row in range(BLOCK):
                total[row] += value[slots[root, row]]


@kernel
def add_changes(
    slots: Array, forest: Forest, plan: Plan, sums: Array, first_row: int, is_curve: bool
) -> None:
    """Add to `sums[output, feature, repeat, row]` the change for each row that changes leaf.

    In a curve, each repeat has one donor for all rows, and a run of repeats that a job treats
    alike is tried once. Its change is added where the run starts and taken away where it ends, to
    be accumulated later.
    """
    _, n_features, n_repeats, n_rows = sums.shape
    n_here = min(BLOCK, n_rows - first_row)
    total = sums.reshape(-1)
    value = forest.leaves.reshape(-1)
    changed = np.empty(BLOCK + VECTOR, np.uint16)

    def swap_leaves(tree: int, job: int, repeat: int, old: int, new: int, n_changed: int) -> None:
        """In the rows that changed, take away the leaf in slot `old` and add the one in `new`."""
        for k in range(len(forest.leaves)):
            leaf = uintp(k * forest.leaves.shape[1] + forest.leaf_start[tree])
            vector = ((forest.output[tree] + k) * n_features + plan.feature[job]) * n_repeats
            cell = uintp((vector + repeat) * n_rows + first_row)
            for i in range(n_changed):
                row = uintp(changed[i])
                total[cell + row] += value[leaf + slots[new, row]] - value[leaf + slots[old, row]]

    for tree in range(len(forest.output)):
        if plan.job_start[tree] == plan.job_start[tree + 1]:
            continue
        _run(slots, forest.steps, forest.step_start[tree], forest.step_start[tree + 1], 0)
        for job in range(plan.job_start[tree], plan.job_start[tree + 1]):
            first = plan.step_start[job]
            end = plan.step_start[job + 1]
            after = uintp(plan.steps[first].out)  # The slots of the highest node that is redone.
            before = after - uintp(REDONE - SETTLED)
            repeat = 0
            while repeat < n_repeats:
                until = repeat + 1
                if is_curve:
                    until = _end_of_run(slots, plan.steps, first, end, repeat, n_repeats)
                _run(slots, plan.steps, first, end, repeat)
                n_changed = _list_changed(slots, before, after, n_here, changed)
                swap_leaves(tree, job, repeat, before, after, n_changed)
                if is_curve and until < n_repeats:
                    swap_leaves(tree, job, until, after, before, n_changed)
                repeat = until


@helper
def _list_changed(slots: Array, before: int, after: int, n_rows: int, changed: Array) -> int:
    """List the rows that pass a node and differ between its two slots, and return how many.

    A row passes the node if the node gives the same leaf as the root, whose slot is SETTLED.
    """
    count = uintp(0)
    for first in range(0, n_rows, VECTOR):
        bits = _same(slots, before, SETTLED, first) & ~_same(slots, before, after, first)
        bits &= ~uint64(0) >> uint64(max(0, first + VECTOR - n_rows))  # No row past the last.
        at = count
        count += _count_bits(bits)
        if _compress(changed, at, first, bits):
            continue
        while True:
            for i in range(UNROLLED):
                changed[at + uintp(i)] = uintp(first) + trailing_zeros(bits)
                bits &= bits - uint64(1)  # This clears the lowest bit.
            at += uintp(UNROLLED)
            if not bits:
                break
    return int(np.intp(count))


@helper
def _end_of_run(slots: Array, steps: Array, first: int, end: int, repeat: int, until: int) -> int:
    """Return the next repeat whose donor goes another way at one of these steps, or `until`."""
    for i in range(first, end):
        step = steps[i]
        if step.lanes_per_repeat:
            lane = np.intp(step.lane)
            goes_left = slots[lane + repeat, 0] & step.mask <= step.cut
            for later in range(repeat + 1, until):
                if (slots[lane + later, 0] & step.mask <= step.cut) != goes_left:
                    until = later
                    break
    return until


@kernel
def accumulate(sums: Array) -> None:
    """Take running totals along the middle axis, which NumPy's `cumsum` does not vectorise."""
    for curve in sums:
        for repeat in range(1, len(curve)):
            for row in range(curve.shape[1]):
                curve[repeat, row] += curve[repeat - 1, row]
