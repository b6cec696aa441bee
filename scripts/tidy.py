"""Runs clang-tidy on the sources of a build, or on those named: tidy.py BUILD_DIR [FILE...]

A file that passed is not checked again until it, a project header that it includes, or the checks change.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "headrace" / "tidy"
TIDY = "clang-tidy-19"


@cache
def includes(file: Path) -> list[Path]:
    names = re.findall(r'^#include ["<]([^">]+)', file.read_text(), re.MULTILINE)
    candidates = (folder / name.replace(".pb.h", ".proto") for name in names for folder in (ROOT / "src", ROOT))
    return [path for path in candidates if path.is_file()]


def fingerprint(file: Path) -> str:
    seen, pending = {ROOT / ".clang-tidy", file}, [file]
    while pending:
        new = set(includes(pending.pop())) - seen
        seen |= new
        pending += new
    digest = hashlib.sha256(TIDY.encode())
    for path in sorted(seen):
        digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()


def passes(build: Path, file: Path) -> bool:
    marker = CACHE / fingerprint(file)
    if marker.exists():
        return True
    command = [TIDY, "--quiet", "-p", str(build), "--extra-arg=-w", str(file)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        marker.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    compiled = {Path(entry["file"]) for entry in json.loads((build / "compile_commands.json").read_text())}
    ours = {file for file in compiled if not file.is_relative_to(build)}
    files = sorted(ours & {Path(name).resolve() for name in sys.argv[2:]} if sys.argv[2:] else ours)
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda file: passes(build, file), files))
    print(f"clang-tidy: {sum(results)} of {len(files)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
