"""Prints riemcl's time beside its peers', as a Markdown table. Name rows to run only those."""

import argparse
import subprocess
import sys
import warnings

from harness import disagreement, median_and_range, peak_mebibytes, profile, time_in_turn

warnings.filterwarnings(
    "ignore", message=".*(torch.jit.script|Profiler clears|axes look swapped).*"
)
_MOST_DISAGREEMENT = 1e-7


def _peak(key: str, side: str) -> str:
    return subprocess.run(
        [sys.executable, __file__, key, "--peak", side], capture_output=True, text=True, check=True
    ).stdout.strip()


def main() -> None:
    import heads
    import steps

    rows = steps.ROWS | heads.ROWS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(rows))
    parser.add_argument("--profile", action="store_true", help="show the profile instead of memory")
    parser.add_argument(
        "--peak", choices=["ours", "peer"], help="print one side's peak memory in MiB"
    )
    options = parser.parse_args()
    if options.peak:
        row = rows[options.rows[0]]
        row.ours()(1, lambda _: None) if options.peak == "ours" else row.peer()()
        print(f"{peak_mebibytes():.0f}")
        return
    print(
        "| work | riemcl, ms | peer, ms | times faster | BLAS and LAPACK | peak MiB, riemcl / peer |"
    )
    print("|---|---|---|---|---|---|")
    for key in options.rows or rows:
        row = rows[key]
        if not (error := disagreement(row)) < _MOST_DISAGREEMENT:
            sys.exit(f"{key}: the outputs differ by {error:.1e}")
        ours, theirs = time_in_turn(row)
        ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
        share, table = profile(row)
        cells = [
            row.title,
            median_and_range(ours, 1e3),
            median_and_range(theirs, 1e3),
            median_and_range(ratios),
            f"{share:.0%}",
            ""
            if options.profile or key in heads.ROWS
            else f"{_peak(key, 'ours')} / {_peak(key, 'peer')}",
        ]
        print(f"| {' | '.join(cells)} |" + (f"\n{table}" if options.profile else ""), flush=True)


if __name__ == "__main__":
    main()
