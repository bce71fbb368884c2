"""Each remedy is applied as it is worded, and must give the count that it promises."""

import re

import pytest
from explaining import arrays, assert_right, explain, only, per_request

FLAT = """__global__ void deal(const float *in, float *out) {
    __shared__ float tile[8 * LENGTH];
    for (int i = 0; i < 4; i++) tile[(threadIdx.x % 2 * 4 + i) * LENGTH + threadIdx.x / 2] = in[i];
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x];
}"""

STRIDED = """__global__ void product(const float *a, const float *b, float *c, int m, int n, int k) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
    c[row * n + column] = sum;
}"""

TRANSPOSE = """__global__ void turn(const float *in, float *out) {
    out[threadIdx.x * 32 + threadIdx.y] = in[threadIdx.y * 32 + threadIdx.x];
}"""

NEIGHBOURS = """__global__ void gather(float *out) {
    __shared__ float line[256];
    for (int i = 0; i < 8; i++) line[i * 32 + threadIdx.x] = i;
    __syncthreads();
    for (int i = 0; i < 4; i++) out[threadIdx.x] += line[threadIdx.x * STEP + i];
}"""


@pytest.fixture
def explain_text(tmp_path):
    def run(text, *options, **launch):
        (tmp_path / "kernel.cu").write_text(text)
        return explain(tmp_path / "kernel.cu", *options, **launch)

    return run


def test_padding_and_swizzling_of_a_flat_array(explain_text):
    def store(text, length):
        report = explain_text(text, f"-DLENGTH={length}", block="256", args="[4],[256]")
        assert report["faults"] == []
        return only(report, name="tile", op="store")

    before = store(FLAT, 128)
    assert per_request(before) == 2
    length, promised = re.search(r"rows of tile from 128 to (\d+) .*?gives (\d+)", before["remedy"]).groups()
    assert per_request(store(FLAT, length)) == int(promised) == 1
    formula, promised = re.search(r"index i becomes (.*) \(gives (\d+)", before["remedy"]).groups()
    swizzled = f"__device__ int at(int i) {{ return {formula}; }}\n" + re.sub(
        r"(?<!float )tile\[(.*?)\]", r"tile[at(\1)]", FLAT
    )
    assert per_request(store(swizzled, 128)) == int(promised) == 1


def test_a_swap_of_threads_in_a_block_that_is_not_square(explain_text):
    remedy = only(explain_text(STRIDED, grid="2,8", block="32,8", shape="64x64x32"), name="A")["remedy"]
    assert "threadIdx.x and threadIdx.y, and blockDim.x and blockDim.y" in remedy
    block, promised = re.search(r"--block (\S+) \(gives (\d+)", remedy).groups()
    swapped = re.sub(r"(threadIdx|blockDim)\.(.)", lambda found: f"{found[1]}.{'yx'[found[2] == 'y']}", STRIDED)
    report = explain_text(swapped, grid="2,8", block=block, shape="64x64x32")
    assert_right(report)
    assert per_request(only(report, name="A")) == int(promised) == 4


def test_a_swap_that_only_moves_the_stride_is_not_offered(explain_text):
    remedy = only(explain_text(TRANSPOSE, block="32,32", args="[1024],[1024]"), name="out")["remedy"]
    assert "shared tile" in remedy
    assert "swap" not in remedy


def test_aligned_neighbours_are_one_vector(explain_text):
    def loads(step, *options):
        report = explain_text(NEIGHBOURS, f"-DSTEP={step}", *options, args="[32]")
        return [
            (item["bytes"], item["requests"], bool(item["remedy"])) for item in arrays(report, name="line", op="load")
        ]

    assert loads(4) == [(16, 1, False)]
    assert loads(5) == [(4, 4, False)]
    assert loads(4, "--as-written") == [(4, 4, True)]
