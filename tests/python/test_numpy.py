import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import kgen
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(1)


def integers(*shape, dtype=np.float32):
    """Small enough that every sum is exact."""
    return rng.integers(-2, 3, shape).astype(dtype)


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((5, 7), (7, 3)),
        ((7,), (7, 3)),
        ((5, 7), (7,)),
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 5, 7), (7,)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((0, 7), (7, 3)),
        ((5, 0), (0, 3)),
    ],
)
def test_matmul_broadcasts_as_numpy_does(of_a, of_b):
    a, b = integers(*of_a), integers(*of_b)
    assert_array_equal(kgen.matmul(a, b), a @ b, strict=True)


def test_matmul_takes_any_view():
    big, b = integers(40, 40), integers(9, 6)
    unaligned = np.frombuffer(b"\0" + big[:8, :9].tobytes(), np.float32, offset=1).reshape(8, 9)
    views = [
        big[1:9, 3:12],
        big.T[:16:2, :27:3],
        big[8:0:-1, :9],
        np.broadcast_to(big[0, :9], (8, 9)),
        big[:8, :9].astype(">f4"),
        unaligned,
    ]
    for a in views:
        assert_array_equal(kgen.matmul(a, b), a @ b)


def test_matmul_epilogue():
    a, b, c, bias = integers(6, 5), integers(5, 4), integers(6, 4), integers(8)[::2]
    assert_array_equal(kgen.matmul(a, b, bias, "relu"), np.maximum(a @ b + bias, 0))
    assert_array_equal(kgen.matmul(a, b, bias=c[:, :1]), a @ b + c[:, :1])
    for alpha, beta in [(2, 3), (-0.5, 0.25)]:
        wanted = alpha * (a @ b) + beta * c + bias
        assert_array_equal(kgen.matmul(a, b, bias, c=c, alpha=alpha, beta=beta), wanted)
    assert_array_equal(kgen.matmul(a, b, c=c * np.nan, beta=0), a @ b)
    wanted = a @ b + c
    assert kgen.matmul(a, b, c=c, out=c) is c
    assert_array_equal(c, wanted)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        (np.float16, np.float16),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        (np.int8, np.int32),
        (ml_dtypes.float8_e4m3fn, np.float32),
    ],
)
def test_matmul_types(dtype, result):
    a, b = integers(9, 20), integers(20, 5)
    found = kgen.matmul(a.astype(dtype), b.astype(dtype))
    assert found.dtype == result
    assert_array_equal(found.astype(np.float32), a @ b)


def test_matmul_scales():
    a, b = integers(4, 8, dtype=np.int8), integers(8, 3, dtype=np.int8)
    rows, whole = integers(4), np.array(0.5, np.float32)
    found = kgen.matmul(a, b, scale_a=rows, scale_b=whole, out_dtype=np.float32)
    assert_array_equal(found, rows[:, None] * (a @ b) * whole, strict=True)


def plain_conv(input, filter, stride, padding):
    padded = np.pad(input, [(0, 0), (0, 0), *padding])
    windows = np.lib.stride_tricks.sliding_window_view(padded, filter.shape[2:], axis=(2, 3))
    return np.einsum("nchwyx,kcyx->nkhw", windows[:, :, ::stride, ::stride], filter)


def test_conv_and_its_gradients():
    input, filter, bias = integers(2, 3, 9, 8), integers(4, 3, 3, 2), integers(4)
    window = {"stride": 2, "padding": [1, (0, 1)]}
    output = plain_conv(input, filter, 2, [(1, 1), (0, 1)])
    assert_array_equal(kgen.conv(input, filter, bias, **window), output + bias[:, None, None])

    # The three directions are one trilinear form.
    gradient = integers(*output.shape)
    of_input = kgen.conv_backward_data(gradient, filter, input.shape, **window)
    of_filter = kgen.conv_backward_weights(input, gradient, filter.shape, **window)
    assert np.vdot(of_input, input) == np.vdot(of_filter, filter) == np.vdot(gradient, output)


def test_conv_keeps_channels_last():
    input, filter = integers(1, 6, 6, 4).transpose(0, 3, 1, 2), integers(5, 4, 3, 3)
    found = kgen.conv(input, filter, activation="silu")
    sums = plain_conv(input, filter, 1, [(0, 0), (0, 0)])
    assert_allclose(found, sums / (1 + np.exp(-sums)), atol=1e-5, rtol=1e-5)
    assert found.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int32, np.complex128])
def test_transpose(dtype):
    a = np.arange(4 * 5 * 12).astype(dtype).reshape(4, 5, 12)[:, :, ::2]
    for perm in [None, (1, -1, 0)]:
        found = kgen.transpose(a, perm)
        assert_array_equal(found, np.transpose(a, perm), strict=True)
        assert found.flags.c_contiguous


A, B, IMAGE = integers(4, 4), integers(4, 3), integers(1, 2, 4, 4)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: kgen.matmul([[1.0]], B), TypeError, "a must be a NumPy array"),
        (lambda: kgen.matmul(A, None), TypeError, "b cannot be None"),
        (lambda: kgen.matmul(A.astype(float), B), TypeError, "a must be float32"),
        (lambda: kgen.matmul(A, B.astype(np.float16)), TypeError, "b must be float32"),
        (lambda: kgen.matmul(B, A), ValueError, "3 columns, but b has 4 rows"),
        (lambda: kgen.matmul(integers(2, 4, 4), integers(3, 4, 4)), ValueError, "broadcast"),
        (lambda: kgen.matmul(A, B, integers(4)), ValueError, "bias does not broadcast"),
        (lambda: kgen.matmul(A, B, activation="tanh"), ValueError, "'tanh'"),
        (lambda: kgen.matmul(A, B, out=integers(3, 4)), ValueError, r"shape \(4, 3\)"),
        (lambda: kgen.matmul(A, B, out=integers(4, 3)[::-1]), ValueError, "negative stride"),
        (lambda: kgen.matmul(A, B, out=np.broadcast_to(B, (4, 3))), ValueError, "read-only"),
        (lambda: kgen.matmul(A, A, out=A), ValueError, "overlap"),
        (lambda: kgen.conv(IMAGE, integers(1, 3, 1, 1)), ValueError, "channels"),
        (lambda: kgen.conv(IMAGE, integers(1, 2, 5, 5)), ValueError, "does not fit"),
        (lambda: kgen.conv(IMAGE, IMAGE, stride=0), ValueError, "positive"),
        (lambda: kgen.conv_backward_data(IMAGE, IMAGE, IMAGE.shape), ValueError, "gradient"),
        (lambda: kgen.transpose(A, (0, 0)), ValueError, "twice"),
        (lambda: kgen.transpose(A.astype(object)), TypeError, "cannot take"),
    ],
)
def test_errors_name_the_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_calls_keep_no_reference():
    a, b, bias = integers(4, 4), integers(4, 3), integers(4, 1)
    before = [sys.getrefcount(array) for array in (a, b, bias)]
    for _ in range(10):
        kgen.matmul(a, b, bias)
        with pytest.raises(ValueError, match="columns"):
            kgen.matmul(b, a, bias)
    assert [sys.getrefcount(array) for array in (a, b, bias)] == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_fork():
    a, b = integers(150, 150), integers(150, 150)
    wanted = np.einsum("mk,kn", a, b)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(kgen.matmul, itertools.repeat(a, 40), itertools.repeat(b)):
            assert_array_equal(found, wanted)
    if (child := os.fork()) == 0:
        os._exit(not np.array_equal(kgen.matmul(a[1:], b), wanted[1:]))
    assert os.waitpid(child, 0)[1] == 0
