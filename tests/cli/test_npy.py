import io
import resource

import numpy as np
import pytest
from numpy.testing import assert_array_equal


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, payload=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + payload


PRODUCT_TYPES = {"?": "i4", "i1": "i4", "u1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", [*PRODUCT_TYPES, "i4", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_every_type_in_either_byte_order(tilemm, code, order):
    matrix = np.array([[1, 2, 3], [4, 0, 6]]).astype(code)
    if matrix.dtype.kind in "iu":
        matrix[0, 0] = min(np.iinfo(code).max, 2**63 - 1)
        matrix[1, 1] = np.iinfo(code).min
    if matrix.dtype.kind == "c":
        matrix *= 1 + 2j
    read = tilemm.read(tilemm.write("a.npy", matrix.astype(order + code)), 3)
    assert_array_equal(read, matrix.astype(PRODUCT_TYPES.get(code, code)), strict=True)


@pytest.mark.parametrize("descr", [*(">" + letter for letter in "efdFD?bBhHiIlLqQ"), "<d", "d", "float32", "int16"])
def test_every_spelling_of_a_type(tilemm, descr):
    matrix = np.array([[1, 0, 100]]).astype(descr)
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (1, 3)}}"
    assert_array_equal(tilemm.read(tilemm.write("a.npy", with_header(header, matrix.tobytes())), 3), matrix)


def test_unsigned_elements_past_i64_are_rounded_on_request(tilemm):
    name = tilemm.write("a.npy", np.array([[2**64 - 1]], ">u8"))
    assert_array_equal(tilemm.read(name, 1, "--type", "f64"), [[2.0**64]])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(tilemm, version):
    matrix = np.arange(6.0).reshape(2, 3)
    assert_array_equal(tilemm.read(tilemm.write("a.npy", npy_bytes(matrix, version)), 3), matrix)


def test_header_of_another_writer_with_an_unaligned_payload(tilemm):
    header = '{"shape":(2L,3L),"fortran_order":True,"descr":"<f8"} \n '
    assert (10 + len(header)) % 8
    name = tilemm.write("a.npy", with_header(header, np.array([1, 4, 2, 5, 3, 6], "<f8").tobytes()))
    assert_array_equal(tilemm.product(name, tilemm.write("ones.npy", np.ones((3, 1)))), [[6], [15]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape_b", [(4,), (4, 5), (2, 4, 5), (1, 4, 5), (4, 0)])
@pytest.mark.parametrize("shape_a", [(4,), (3, 4), (2, 3, 4), (0, 4)])
def test_shapes_follow_numpy_matmul(tilemm, shape_a, shape_b, order):
    rng = np.random.default_rng(4)
    a, b = (np.asarray(rng.integers(-9, 9, shape), "f4", order=order) for shape in (shape_a, shape_b))
    assert_array_equal(tilemm.product(tilemm.write("a.npy", a), tilemm.write("b.npy", b)), a @ b, strict=True)


def test_empty_sum_gives_zeros(tilemm):
    name = tilemm.write("a.npy", np.ones((2, 0)))
    assert_array_equal(tilemm.product(name, name, "--transpose-b"), np.zeros((2, 2)), strict=True)


def test_opaque_elements_are_bfloat16_on_request(tilemm):
    name = tilemm.write("a.npy", np.array([[0x3FC0, 0xC000]], "<u2").view("V2"))
    assert "--type bf16" in tilemm.refusal(name)
    assert_array_equal(tilemm.read(name, 2, "--type", "bf16"), [[1.5, -2]])


def test_payload_is_mapped_and_not_copied(tilemm):
    """The data limit counts allocations, and not read-only mappings."""
    np.lib.format.open_memmap(tilemm.folder / "a.npy", "w+", "f8", (4096, 4096))[-1] = 1
    tilemm.write("v.npy", np.ones(4096))
    if b"libasan" in tilemm.path.read_bytes():
        pytest.skip("the address sanitizer needs more than the limit")

    def limit_data():
        resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))

    options = {"preexec_fn": limit_data, "env": {"TILEMM_NUM_THREADS": "1"}}
    assert tilemm.run("mul", "a.npy", "v.npy", "--device", "cpu", **options).stdout == b"0\n" * 4095 + b"4096\n"


WHOLE = npy_bytes(np.ones((2, 2)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (WHOLE[:-1], "is cut short: its shape needs 32 bytes of elements, and it has 31"),
        (WHOLE + WHOLE, "more than one array"),
        (WHOLE[:40], "ends inside its header"),
        (WHOLE.replace(b"\x01\x00", b"\x04\x00", 1), "version 4.0"),
        (WHOLE.replace(b"shape", b"shope"), "damaged header"),
        (WHOLE.replace(b"(2, 2)", b"(2,-2)"), "damaged header"),
        (with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (4294967296, 4294967296)}"), "any memory"),
        (npy_bytes(np.array(1.0)), "0 dimensions"),
        (npy_bytes(np.ones((1, 1, 1, 1))), "4 dimensions"),
        (npy_bytes(np.array([["a"]])), "type '<U1'"),
        (npy_bytes(np.array([[None]])), "type '|O'"),
        (npy_bytes(np.zeros(2, [("x", "f4")])), "named fields"),
        (npy_bytes(np.array([[2**63]], "u8")), "9223372036854775808, is out of range for i64"),
        (b"1,2\n", "signature"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_file_is_refused(tilemm, content, cause):
    assert cause in tilemm.refusal(tilemm.write("a.npy", content))
