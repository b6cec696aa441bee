"""How a result is compared with TensorFlow's."""

from __future__ import annotations

import numpy as np

from c_api import BFLOAT16, Value

TOLERANCES = {1: 1e-4, 8: 1e-4, 2: 1e-8, 18: 1e-8, 19: 1e-2, BFLOAT16: 4e-2}
SMALLEST_SCALE = 0.01


def numbers(value: Value) -> np.ndarray:
    flat = value.array.ravel()
    if value.dtype == BFLOAT16:
        flat = (flat.astype("<u4") << 16).view("<f4")
    with np.errstate(invalid="ignore"):
        return flat.astype(np.result_type(flat.dtype, np.float64))


def difference(got: Value, want: Value, tolerance: float | None = None) -> str | None:
    """Says how `got` differs from `want`, or None where it matches.

    Floats may be off by tolerance * (|want| + the tensor's typical magnitude); all else is exact.
    """
    if got.dtype != want.dtype:
        return f"dtype {got.dtype}, expected {want.dtype}"
    if got.array.shape != want.array.shape:
        return f"shape {list(got.array.shape)}, expected {list(want.array.shape)}"
    if want.dtype in TOLERANCES:
        a, b = numbers(got), numbers(want)
        limit = max(tolerance or 0, TOLERANCES[want.dtype])
        sizes = np.abs(b[np.isfinite(b) & (b != 0)])
        typical = max(float(np.median(sizes)) if sizes.size else 0, SMALLEST_SCALE)
        with np.errstate(all="ignore"):
            same = np.isclose(a, b, rtol=limit, atol=limit * typical, equal_nan=True)
    else:
        a, b = got.array.ravel(), want.array.ravel()
        same = a == b
    if np.all(same):
        return None
    first = int(np.argmin(same))
    wrong = np.size(same) - np.count_nonzero(same)
    return f"{wrong} of {b.size} differ; element {first} is {a[first]!r}, expected {b[first]!r}"
