"""Runs ctest, and ends with one line that counts the tests, each pytest case by itself.

usage: run_tests.py BUILD_FOLDER [CTEST_OPTION...]
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

RESULT_LINE = re.compile(r"\s*\d+/\d+ Test +#\d+: (\S+) \.*[ *]*(\w+)")


def count_pytest_cases(report: Path, skip_reasons: Counter[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            counts["failed"] += 1
        elif skipped is not None:
            counts["skipped"] += 1
            skip_reasons[f"{report.stem}: {skipped.get('message')}"] += 1
        else:
            counts["passed"] += 1
    return counts


def run_ctest(build: Path, options: list[str]) -> tuple[int, dict[str, str]]:
    """Gives ctest's exit status, and each test's outcome."""
    jobs = str(len(os.sched_getaffinity(0)))
    command = ["ctest", "--output-on-failure", "--no-tests=error", "--parallel", jobs, *options]
    outcomes = {}
    with subprocess.Popen(command, cwd=build, stdout=subprocess.PIPE, text=True, errors="replace") as ctest:
        for line in ctest.stdout or []:
            if not re.match(r"\s+Start +\d+: ", line):
                print(line, end="", flush=True)
            if result := RESULT_LINE.match(line):
                outcomes[result[1]] = {"Passed": "passed", "Skipped": "skipped"}.get(result[2], "failed")
    return ctest.returncode, outcomes


def main() -> int:
    build = Path(sys.argv[1])
    shutil.rmtree(build / "pytest", ignore_errors=True)
    status, outcomes = run_ctest(build, sys.argv[2:])
    counts: Counter[str] = Counter()
    skip_reasons: Counter[str] = Counter()
    for name, outcome in outcomes.items():
        report = build / "pytest" / f"{name}.xml"
        cases = count_pytest_cases(report, skip_reasons) if report.exists() else Counter()
        counts += cases
        if not cases or (outcome == "failed" and not cases["failed"]):
            counts[outcome] += 1
    for reason, count in skip_reasons.items():
        print(f"skipped {count} in {reason}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return status


if __name__ == "__main__":
    sys.exit(main())
