"""Reports a run of random programs."""

import sys


def report(reproducers, max_failures, progress_every):
    """Prints each reproducer, of which a program that passed has none. Returns the exit status."""
    done = failures = 0
    for reproducer in reproducers:
        done += 1
        if reproducer:
            failures += 1
            print(reproducer, end="// -----\n", flush=True)
        if failures >= max_failures:
            break
        if done % progress_every == 0:
            print(f"{done} done, {failures} failed", file=sys.stderr)
    print(f"{done - failures} of {done} programs passed", file=sys.stderr)
    return 1 if failures else 0
