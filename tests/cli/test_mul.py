"""Types, output, devices and usage of `tilemm mul`."""

import io
import json
import os
import pty
import subprocess
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TYPES = ["f64", "f32", "f16", "bf16", "i8", "u8", "i32", "i64", "c64", "c128"]


@pytest.mark.parametrize("name", TYPES)
def test_every_type(tilemm, name):
    tilemm.write("a.csv", "1,2\n3,4\n")
    done = tilemm.run("mul", "a.csv", "a.csv", "--type", name, "-v")
    complex_type = name.startswith("c")
    assert done.stdout == (b"7+0j,10+0j\n15+0j,22+0j\n" if complex_type else b"7,10\n15,22\n")
    assert f"product: {name}," in done.stderr and "device:  cpu" in done.stderr and "kernel:  cpu_" in done.stderr


@pytest.mark.parametrize("flags", ["", "a", "b", "ab"])
def test_transposes(tilemm, flags):
    a, b = np.arange(12).reshape(2, 2, 3), np.arange(12).reshape(3, 4)
    tilemm.write("a.npy", a.swapaxes(1, 2).copy() if "a" in flags else a)
    tilemm.write("b.npy", b.T.copy() if "b" in flags else b)
    assert_array_equal(tilemm.product("a.npy", "b.npy", *[f"--transpose-{flag}" for flag in flags]), a @ b)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("2", "3.0e0", np.int64(6)),
        ("2", "0.5", np.float64(1)),
        ("9007199254740993", "-1", np.int64(-9007199254740993)),
        ("4611686018427387904,4611686018427387904", "1\n0", np.int64(2**62)),
        ("4611686018427387904,4611686018427387904", "1\n1", np.float64(2**63)),
        ("1e30", "1", np.float64(1e30)),
        (np.float32(2), np.float32(3), np.float32(6)),
        (np.float32(2), "0.1", np.float64(0.2)),
        (np.float16(2), np.float32(3), np.float32(6)),
        (np.int32(2), np.float32(3), np.float64(6)),
        (np.int32(2**30), "4", np.int64(2**32)),
        (np.int8(-128), np.uint8(255), np.int32(-32640)),
        (np.float64(2), np.complex64(1j), np.complex128(2j)),
    ],
)
def test_type_follows_the_files(tilemm, a, b, expected):
    names = [
        tilemm.write(f"{name}.csv", value)
        if isinstance(value, str)
        else tilemm.write(f"{name}.npy", np.array([[value]]))
        for name, value in [("a", a), ("b", b)]
    ]
    assert_array_equal(tilemm.product(*names), np.array([[expected]]), strict=True)


@pytest.mark.parametrize("modulus", [2, 10**9 + 7, 2**31 + 1, 2**63])
@pytest.mark.parametrize("kind", ["text", "i1", "i4", "i8", "f8"])
def test_modulus(tilemm, kind, modulus):
    dtype = {"text": "i8", "f8": "i4"}.get(kind, kind)
    a = np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (5, 5), dtype).astype(object)
    text = "\n".join(",".join(map(str, row)) for row in a)
    name = tilemm.write("a.csv", text) if kind == "text" else tilemm.write("a.npy", a.astype(kind))
    assert tilemm.product(name, name, "--modulus", modulus).tolist() == (a @ a % modulus).tolist()
    assert tilemm.notes == ""


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(([value], f"--modulus is '{value}'") for value in ["", "1", "-7", "1e9", 2**63 + 1, 2**64 + 7]),
        ([7, "--type", "f64"], "--modulus is for integers"),
        ([2**31 + 1, "--type", "i32"], "needs --type i64"),
    ],
)
def test_wrong_modulus(tilemm, options, words):
    assert words in tilemm.run("mul", "a.csv", "a.csv", "--modulus", *options, status=2).stderr


def test_modulus_needs_whole_numbers(tilemm):
    assert "line 2: '0.5' is not a whole number" in tilemm.refusal(tilemm.write("a.csv", "1\n0.5\n"), "--modulus", 7)
    assert "row 2, column 1" in tilemm.refusal(tilemm.write("a.npy", np.array([[1], [0.5]])), "--modulus", 7)


def test_half_types_round_to_nearest_even(tilemm):
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    middles = (halves[:-1] + halves[1:]) / 2
    values = np.concatenate([halves, -middles, np.nextafter(middles, 0), np.nextafter(middles, np.inf)])[:, None]
    assert_array_equal(tilemm.read(tilemm.write("a.npy", values), 1, "--type", "f16"), values.astype("f2"), strict=True)
    name = tilemm.write("a.csv", "257\n259\n257.001\n-0.1\n")
    assert_array_equal(tilemm.read(name, 1, "--type", "bf16")[:, 0], [256, 260, 258, -0.10009765625])


@pytest.mark.parametrize(
    ("value", "name", "cause"),
    [
        (1.5, "i32", "is not a whole number"),
        (np.nan, "i64", "is not a whole number"),
        (128, "i8", "is out of range for i8"),
        (-1, "u8", "is out of range for u8"),
        (2**31, "i32", "is out of range for i32"),
        (2.0**63, "i64", "is out of range for i64"),
        (65520, "f16", "is too large for f16"),
        (3.4e38, "bf16", "is too large for bf16"),
        (1e39, "f32", "is too large for f32"),
        (1 + 2j, "f64", "is complex"),
    ],
)
def test_value_that_does_not_fit_is_refused(tilemm, value, name, cause):
    message = tilemm.refusal(tilemm.write("a.csv", f"1,1\n{value},1\n"), "--type", name)
    assert "line 2" in message and cause in message
    message = tilemm.refusal(tilemm.write("a.npy", np.array([[1, 1], [value, 1]], order="F")), "--type", name)
    assert "row 2, column 1" in message and cause in message


def test_overflow_in_the_product_draws_a_warning(tilemm):
    name = tilemm.write("a.csv", "60000\n")
    assert tilemm.product(name, name, "--type", "i32") == 60000**2 - 2**32
    assert "modulo 2^32" in tilemm.notes
    assert tilemm.product(name, name, "--type", "f16") == np.inf
    assert "overflowed f16" in tilemm.notes


@pytest.mark.parametrize("code", ["f8", "f4", "f2", "i8", "c8", "c16"])
@pytest.mark.parametrize("extension", ["csv", "tsv", "mtx"])
def test_written_numbers_read_back_exactly(tilemm, code, extension):
    rng = np.random.default_rng(5)
    real, imag = rng.standard_normal((2, 200, 2)) * 10.0 ** rng.integers(-4, 4, (2, 200, 2))
    matrix = {"c": real + 1j * imag, "i": real * 1e14, "f": real}[code[0]].astype(code)
    tilemm.write("identity.npy", np.eye(2, dtype=code))
    name = "c." + extension
    tilemm.run("mul", tilemm.write("a.npy", matrix), "identity.npy", "-o", name)
    assert_array_equal(tilemm.read(name, 2).astype(code), matrix)
    if extension == "csv":
        assert_array_equal(np.loadtxt(tilemm.folder / name, code, delimiter=","), matrix)


def test_standard_input_and_output(tilemm):
    tilemm.write("b.npy", np.array([[1], [1]]))
    assert tilemm.run("mul", "-", "b.npy", "-o", "-", stdin=b"1,2\n3,4\n").stdout == b"3\n7\n"
    piped = tilemm.run("mul", "-", "-", "--format", "npy", stdin=b"1,2\n3,4\n").stdout
    assert_array_equal(np.load(io.BytesIO(piped)), [[7, 10], [15, 22]])
    assert tilemm.run("mul", "-", "b.npy", stdin=piped).stdout == b"17\n37\n"


def test_slow_work_shows_progress_on_a_terminal(tilemm):
    terminal, device = pty.openpty()
    command = [tilemm.path, "mul", "-", "-", "--transpose-a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=device) as process:
        os.close(device)
        process.stdin.write(b"1\n" * 100000)
        process.stdin.flush()
        time.sleep(0.6)
        assert process.communicate(b"1\n", 30)[0] == b"100001\n"
    assert b"reading" in os.read(terminal, 4096)
    os.close(terminal)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "Usage"),
        ("multiply", 2, "no command 'multiply'"),
        ("mul a.csv", 2, "needs 2 files"),
        ("mul a.csv a.csv a.csv", 2, "unexpected argument"),
        ("mul a.csv a.csv --fast", 2, "no option '--fast'"),
        ("mul a.csv a.csv --verb", 2, "no option '--verb'"),
        ("mul a.csv a.csv -x", 2, "no option '-x'"),
        ("mul a.csv a.csv --verbose=1", 2, "takes no value"),
        ("mul a.csv a.csv --output", 2, "--output needs a value"),
        ("mul a.csv a.csv -o", 2, "-o needs a value"),
        ("mul a.csv a.csv -o --transpose-b", 2, "-o needs a value"),
        ("mul a.csv a.csv --type=f8", 2, "no type 'f8'"),
        ("mul a.csv a.csv --accuracy best", 2, "no accuracy 'best'"),
        ("mul a.csv a.csv --delimiter ab", 2, "--delimiter is 'ab'"),
        ("mul a.csv a.csv --header --no-header", 2, "contradict"),
        ("mul a.csv a.csv -o c.xlsx", 2, "cannot write .xlsx"),
        ("mul a.csv a.csv --device abacus", 2, "abacus"),
        ("mul a.csv a.csv --transpose-b --device cuda:99", 1, "cuda:99"),
        ("mul a.csv a.csv", 1, "a.csv (1 x 2) by a.csv (1 x 2)"),
        ("mul a.csv absent.csv", 1, "cannot read absent.csv: No such file"),
        ("mul a.csv .", 1, "Is a directory"),
        ("mul a.csv a.csv -o absent/c.csv", 1, "cannot write absent/c.csv"),
        ("mul a.csv a.csv --transpose-b -o /dev/full", 1, "No space left"),
        ("mul long.npy long.npy --transpose-b", 1, "the product: 1000000000 x 1000000000 elements of f64 need"),
        ("mul batch.npy batch.npy -o c.mtx", 1, "a .mtx file holds one"),
    ],
)
def test_mistake_is_named(tilemm, arguments, status, cause):
    tilemm.write("a.csv", "1,2\n")
    tilemm.write("long.npy", np.ones((10**9, 0)))
    tilemm.write("batch.npy", np.ones((2, 1, 1)))
    done = tilemm.run(*arguments.split(), status=status)
    assert cause in done.stderr and done.stdout == b""
    assert len(os.listdir(tilemm.folder)) == 3


def test_options_stand_anywhere_until_two_dashes(tilemm):
    tilemm.write("-a.csv", "1,2\n")
    arguments = ["mul", "./-a.csv", "--format", "tsv", "-vo-", "--transpose-a", "--", "-a.csv"]
    done = tilemm.run(*arguments, env={"POSIXLY_CORRECT": "1"})
    assert done.stdout == b"1\t2\n2\t4\n" and "device:" in done.stderr


def test_an_accuracy_that_does_nothing_is_noted(tilemm):
    name = tilemm.write("a.csv", "1.5\n")
    assert tilemm.product(name, name, "--accuracy", "fast") == 2.25
    assert "does nothing in f64" in tilemm.notes
    assert tilemm.product(name, name, "--accuracy", "fast", "--type", "f32") == 2.25
    assert tilemm.notes == ""


def test_every_command_has_help_with_an_example(tilemm):
    listing = tilemm.run("--help").stdout.decode().split("Commands:\n")[1].split("\n\n")[0]
    commands = [line.split()[0] for line in listing.splitlines()]
    assert {"mul", "devices"} <= set(commands)
    for command in commands:
        assert f"Example:\n  tilemm {command}" in tilemm.run(command, "--help").stdout.decode()


def test_every_listed_device_multiplies(tilemm):
    devices = json.loads(tilemm.run("devices", "--json", "--kernels").stdout)["devices"]
    assert devices[0]["id"] == "cpu" and devices[0]["types"] == [*TYPES, "e4m3", "e5m2", "e2m1"]
    listing = tilemm.run("devices").stdout.decode()
    tilemm.write("a.csv", "1,2\n3,4\n")
    for device in devices:
        assert device["name"] in listing
        done = tilemm.run("mul", "a.csv", "a.csv", "--type", "f32", "--device", device["id"], "-v")
        assert done.stdout == b"7,10\n15,22\n"
        assert f"device:  {device['id']} " in done.stderr
        assert any(f"kernel:  {kernel['name']}" in done.stderr for kernel in device["kernels"])
