"""Sessions of the built library: on the plain path, and optimised for each instruction set that this CPU has."""

import functools
import os
from pathlib import Path

from c_api import Library, Session, StatusError

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEADRACE_BUILD", ROOT / "build")).resolve()

# Serialized ConfigProtos. Three threads split work unevenly, and opt_level L0 gives the plain path.
OPTIMISED = b"\x10\x03"
PLAIN = b"\x10\x01\x52\x0d\x1a\x0b\x18" + b"\xff" * 9 + b"\x01"


@functools.cache
def library():
    return Library(str(BUILD / "lib" / "libheadrace.so"))


def session(model, variant="best"):
    """`model` is a serialized GraphDef or a SavedModel's folder; `variant` is "best" or one of `variants()`."""
    os.environ["HEADRACE_ISA"] = "" if variant in ("best", "plain") else variant
    try:
        return Session(library(), model, config=PLAIN if variant == "plain" else OPTIMISED)
    finally:
        del os.environ["HEADRACE_ISA"]


@functools.cache
def variants():
    found = ["plain"]
    for isa in ("baseline", "avx2", "avx512"):
        try:
            session(b"", isa).close()
            found.append(isa)
        except StatusError as error:
            assert "HEADRACE_ISA" in str(error)
    return found
