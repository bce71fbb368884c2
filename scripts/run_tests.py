"""Runs ctest, and ends with one line that counts the tests, each pytest case by itself.

usage: run_tests.py BUILD_FOLDER [CTEST_OPTION...]
"""

import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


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


def outcome_of(case: ElementTree.Element) -> str:
    """ctest also lists a test that it could not start as skipped. That is a failure."""
    skipped = case.find("skipped")
    if skipped is not None and skipped.get("message", "").startswith("SKIP_"):
        return "skipped"
    return "passed" if case.get("status") == "run" else "failed"


def run_ctest(build: Path, options: list[str]) -> tuple[int, dict[str, str]]:
    """Gives ctest's exit status, and each test's outcome."""
    report = build.resolve() / "ctest.xml"
    report.unlink(missing_ok=True)
    jobs = str(len(os.sched_getaffinity(0)))
    command = ["ctest", "--output-on-failure", "--no-tests=error", "--parallel", jobs, "--output-junit", str(report)]
    status = subprocess.run([*command, *options], cwd=build, check=False).returncode
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    return status, {case.attrib["name"]: outcome_of(case) for case in cases}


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
