"""Shows from the text of a kernel, along every path, that its waits are enough.

This is a second opinion on the simulator's checks: it runs nothing and knows no addresses.
"""

import functools
import re

COUNTERS = {"vmcnt": ["load"], "loadcnt": ["load"], "lgkmcnt": ["lds", "scalar"]}
COUNTERS |= {"dscnt": ["lds"], "kmcnt": ["scalar"]}
QUEUES = ("load", "lds", "scalar")


@functools.cache
def registers(text):
    """Returns the 16-bit halves of registers that the text names."""
    # Beyond v255, a comment has the real number.
    text = re.sub(r"v[\d\[\]:.lh]+ /\*(.*?)\*/", r"\1", text)
    found = re.findall(r"\b([vas])(?:(\d+)(\.[lh])?|\[(\d+):(\d+)\])", text)
    return frozenset(
        (file, number, half)
        for file, single, suffix, first, last in found
        for number in range(int(single or first), int(single or last) + 1)
        for half in suffix[1:] or "lh"
    )


def branch_target(lines, index):
    """Returns the index that a branch may go to, or None for any other instruction."""
    if not re.match(r"s_c?branch", lines[index].text):
        return None
    words = (int(lines[index].text.split()[1]) ^ 0x8000) - 0x8000
    offset = lines[index].offset + 4 + 4 * words
    return next(i for i, line in enumerate(lines) if line.offset == offset)


def waits(text):
    """Yields each queue that the instruction waits for, with the count that it allows."""
    limits = {name: int(count) for name, count in re.findall(r"(\w+cnt)\((\d+)\)", text)}
    if match := re.fullmatch(r"s_wait_(\w+) (\w+)", text):
        names, count = match[1].split("_"), int(match[2], 0)
        limits = dict(zip(names, divmod(count, 256) if len(names) == 2 else [count], strict=True))
    for name, count in limits.items():
        yield from ((queue, count) for queue in COUNTERS.get(name, ()))


def queue_of(text, stores_count):
    if "async_to_lds" in text:
        return None
    if text.startswith("ds_"):
        return "lds"
    if text.startswith("s_load"):
        return "scalar"
    kinds = "load|store|atomic" if stores_count else "load"
    return "load" if re.match(rf"(buffer|global|scratch)_({kinds})", text) else None


def find_hazard(lines, target):
    """Returns an instruction that uses a register in flight, or a barrier with LDS in flight."""
    seen, work = set(), [(0, ((), (), ()))]
    while work:
        if (item := work.pop()) in seen:
            continue
        seen.add(item)
        index, text = item[0], lines[item[0]].text
        pending = dict(zip(QUEUES, item[1], strict=True))
        for queue, count in waits(text):
            # Scalar loads finish in any order.
            if count == 0 or queue != "scalar":
                pending[queue] = pending[queue][-count:] if count else ()

        queue = queue_of(text, target.startswith("gfx9"))
        first, _, rest = text.partition(",")
        is_load = queue and re.match(r"\w*(load|read)", text) and not text.endswith(" lds")
        filled = registers(first if is_load else "")
        # A load may follow another into one register, if they are known to arrive in order.
        in_order = queue == "lds" or (queue == "load" and not target.startswith("gfx12"))
        for other, loads in pending.items():
            used = registers(rest if filled and in_order and other == queue else text)
            if any(used & halves for halves in loads):
                return lines[index]
        if re.fullmatch(r"s_barrier(_signal.*)?", text) and pending["lds"]:
            return lines[index]

        if queue:
            pending[queue] = (*pending[queue], filled)[-63:]
        successors = [branch_target(lines, index)]
        if not text.startswith(("s_branch", "s_endpgm")):
            successors.append(index + 1)
        work += [(at, tuple(pending.values())) for at in successors if at is not None]
    return None
