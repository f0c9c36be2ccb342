"""The block kernel, for boosted trees: settle a tree for many rows at once, without branches.

A slot holds one byte for each row of a block. A node's slot holds the leaf that each row would
reach from there, and is chosen from its children's slots. Under a shuffle only the nodes that
test the moved columns, and those between them, are chosen again.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import uint64, uintp, void
from numba.cpython.unsafe.numbers import trailing_zeros

from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import helper, intrinsic, kernel

BLOCK = 512
VECTOR = 64
MOST_LEAVES = 256

# The slots, in order: one per leaf, one per split, one per split under a shuffle, then the
# lanes, and last the moved lanes as each repeat's donors have them.
SETTLED, REDONE, LANES = MOST_LEAVES, 2 * MOST_LEAVES, 3 * MOST_LEAVES
# A step chooses one slot. Its lane advances with the repeat if it is donated.
OUT, LANE, MASK, CUT, LEFT, RIGHT, DONATED = range(7)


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
def plan_jobs(
    steps: Array, step_start: Array, lane_group: Array, donated_lane: Array, n_groups: int
) -> tuple[Array, Array, Array, Array]:
    """Return each tree's first job, each job's group and first step, and the steps to redo."""
    job_start, job_group = np.zeros(len(step_start), np.intp), np.empty(len(steps), np.intp)
    redo_start, redo = np.zeros(len(steps) + 1, np.intp), np.empty((0, DONATED + 1), np.uint32)
    below, planned = np.zeros(REDONE, np.intp), np.empty(n_groups, np.intp)
    for is_writing in (False, True):  # The first round only counts the steps.
        n_jobs = n_redone = 0
        planned[:] = -1
        for tree in range(len(step_start) - 1):
            own = steps[step_start[tree] : step_start[tree + 1]]
            for first in range(len(own)):
                group = lane_group[own[first, LANE] - LANES]
                if group < 0 or planned[group] == tree:
                    continue
                for i in range(len(own) - 1, -1, -1):  # Count the group's splits under each slot.
                    is_moved = lane_group[own[i, LANE] - LANES] == group
                    below[SETTLED + i] = is_moved + below[own[i, LEFT]] + below[own[i, RIGHT]]
                for i in range(len(own)):
                    # Above the lowest node that has all of them below it, nothing need be redone.
                    most = max(below[own[i, LEFT]], below[own[i, RIGHT]])
                    if below[SETTLED + i] and most < below[SETTLED]:
                        if is_writing:
                            _redo(own[i], below, group, lane_group, donated_lane, redo[n_redone])
                        n_redone += 1
                planned[group], job_group[n_jobs], redo_start[n_jobs + 1] = tree, group, n_redone
                n_jobs += 1
            job_start[tree + 1] = n_jobs
        if not is_writing:
            redo = np.empty((n_redone, DONATED + 1), np.uint32)
    return job_start, job_group, redo_start, redo


@helper
def _redo(
    step: Array, below: Array, group: int, lane_group: Array, donated_lane: Array, out: Array
) -> None:
    """Copy a step, so that it reads the group's lanes from the donor and its redone children."""
    lane = step[LANE] - LANES
    out[MASK], out[CUT], out[DONATED] = step[MASK], step[CUT], lane_group[lane] == group
    out[LANE] = donated_lane[lane] if out[DONATED] else step[LANE]
    for field in (OUT, LEFT, RIGHT):
        out[field] = step[field] + (REDONE - SETTLED) * (below[step[field]] > 0)


def _vector(context: Any, builder: Any, signature: Any, args: Any, slot: Any, part: Any) -> Any:
    """Emit a pointer to the vector of a slot that starts at row `part`."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = builder.add(builder.mul(slot, slot.type(BLOCK)), part)
    return builder.bitcast(
        builder.gep(data, [offset]), ir.VectorType(ir.IntType(8), VECTOR).as_pointer()
    )


@intrinsic
def _choose(
    _: Any, work: Any, out: Any, lane: Any, mask: Any, cut: Any, left: Any, right: Any
) -> Any:
    """work[out] = where(work[lane] & mask <= cut, work[left], work[right]), as whole vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, out, lane, mask, cut, left, right = args
        lanes = ir.VectorType(ir.IntType(8), VECTOR)

        def spread(scalar: Any) -> Any:
            first = builder.insert_element(
                lanes(None), builder.trunc(scalar, lanes.element), out.type(0)
            )
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR)(None))

        mask, cut = spread(mask), spread(cut)
        for part in range(0, BLOCK, VECTOR):
            at = [
                _vector(context, builder, signature, args, slot, out.type(part))
                for slot in (lane, left, right, out)
            ]
            byte, a, b = (builder.load(pointer, align=1) for pointer in at[:3])
            goes_left = builder.icmp_unsigned("<=", builder.and_(byte, mask), cut)
            builder.store(builder.select(goes_left, a, b), at[3], align=1)

    return void(work, *[uintp] * 6), emit


@intrinsic
def _same(_: Any, work: Any, a: Any, b: Any, part: Any) -> Any:
    """Return a bit for each row of one vector, set where two slots agree."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (
            builder.load(_vector(context, builder, signature, args, slot, args[3]), align=1)
            for slot in args[1:3]
        )
        return builder.bitcast(builder.icmp_unsigned("==", a, b), ir.IntType(VECTOR))

    return uint64(work, uintp, uintp, uintp), emit


@intrinsic
def _count_bits(_: Any, bits: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@helper
def _run(work: Array, steps: Array, first: int, end: int, repeat: int) -> None:
    for i in range(end - 1, first - 1, -1):  # Children come after their parents.
        at = uintp(i)
        lane = steps[at, LANE] + steps[at, DONATED] * uintp(repeat)
        mask, cut = steps[at, MASK], steps[at, CUT]
        _choose(work, steps[at, OUT], lane, mask, cut, steps[at, LEFT], steps[at, RIGHT])


@kernel
def add_leaves(
    work: Array, steps: Array, step_start: Array, leaves: Array, leaf_start: Array, output: Array,
    sums: Array,
) -> None:  # fmt: skip
    """Add each row's own leaves to `sums[output, row]`."""
    for tree in range(len(output)):
        _run(work, steps, step_start[tree], step_start[tree + 1], 0)
        root = SETTLED if step_start[tree] < step_start[tree + 1] else 0
        for k in range(len(leaves)):
            value, total = leaves[k, leaf_start[tree] :], sums[output[tree] + k]
            for row in range(BLOCK):
                total[row] += value[work[root, row]]


@kernel
def add_changes(
    work: Array, steps: Array, step_start: Array, leaves: Array, leaf_start: Array, output: Array,
    job_start: Array, job_group: Array, redo_start: Array, redo: Array,
    sums: Array, first_row: int, is_curve: bool,
) -> None:  # fmt: skip
    """Add to `sums[output, group, repeat, row]` the change for each row that changes leaf.

    For a curve, a run of repeats that a job treats alike is tried once. Its change is added where
    the run starts and taken away where it ends, to be accumulated later.
    """
    _, n_groups, n_repeats, stride = sums.shape
    n_rows, total, value = min(BLOCK, stride - first_row), sums.reshape(-1), leaves.reshape(-1)
    moved = np.empty(BLOCK + VECTOR, np.uint16)
    for tree in range(len(output)):
        if job_start[tree] == job_start[tree + 1]:
            continue
        _run(work, steps, step_start[tree], step_start[tree + 1], 0)
        for job in range(job_start[tree], job_start[tree + 1]):
            first, end = redo_start[job], redo_start[job + 1]
            after = uintp(redo[first, OUT])
            before, repeat = after - uintp(REDONE - SETTLED), 0
            while repeat < n_repeats:
                until = (
                    _end_of_run(work, redo, first, end, repeat, n_repeats)
                    if is_curve
                    else repeat + 1
                )
                _run(work, redo, first, end, repeat)
                n_moved = _list_moved(work, before, after, n_rows, moved)
                for k in range(len(leaves)):
                    leaf = uintp(k * leaves.shape[1] + leaf_start[tree])
                    vector = ((output[tree] + k) * n_groups + job_group[job]) * n_repeats
                    for turn in range(1 + (is_curve and until < n_repeats)):
                        old, new = (after, before) if turn else (before, after)
                        cell = uintp((vector + (until if turn else repeat)) * stride + first_row)
                        for m in range(n_moved):
                            i = uintp(moved[m])
                            total[cell + i] += (
                                value[leaf + work[new, i]] - value[leaf + work[old, i]]
                            )
                repeat = until


@helper
def _list_moved(work: Array, before: int, after: int, n_rows: int, moved: Array) -> int:
    """List the rows whose leaf differs between two slots of one node, and return how many."""
    count = uintp(0)
    for part in range(0, n_rows, VECTOR):
        # A row passes the node if the node gives the row's own leaf.
        bits = _same(work, before, SETTLED, part) & ~_same(work, before, after, part)
        bits &= ~uint64(0) >> uint64(max(0, part + VECTOR - n_rows))
        at, count = count, count + _count_bits(bits)
        while True:  # Eight at a time, needed or not: how many there are cannot be predicted.
            for i in range(8):
                moved[at + uintp(i)] = uintp(part) + trailing_zeros(bits)
                bits &= bits - uint64(1)
            at += uintp(8)
            if not bits:
                break
    return int(np.intp(count))


@helper
def _end_of_run(work: Array, steps: Array, first: int, end: int, repeat: int, until: int) -> int:
    """Return the next repeat whose donor goes another way at one of these steps."""
    for i in range(first, end):
        if steps[i, DONATED]:
            lane, mask, cut = np.intp(steps[i, LANE]), steps[i, MASK], steps[i, CUT]
            side = work[lane + repeat, 0] & mask <= cut
            for later in range(repeat + 1, until):
                if (work[lane + later, 0] & mask <= cut) != side:
                    until = later
                    break
    return until


@kernel
def accumulate(sums: Array) -> None:
    """`cumsum` along the middle axis, which NumPy does not vectorise."""
    for curve in sums:
        for repeat in range(1, len(curve)):
            for row in range(curve.shape[1]):
                curve[repeat, row] += curve[repeat - 1, row]
