"""The shape rules of numpy.matmul."""

from itertools import zip_longest

Shape = tuple[int, ...]


def broadcast_shapes(one: Shape, other: Shape) -> Shape | None:
    pairs = list(zip_longest(reversed(one), reversed(other), fillvalue=1))
    if any(left != right and 1 not in (left, right) for left, right in pairs):
        return None
    return tuple(right if left == 1 else left for left, right in reversed(pairs))


def product_shape(a: Shape, b: Shape) -> Shape:
    if len(a) == len(b) == 2 and a[1] == b[0]:
        return a[0], b[1]
    a, b = tuple(a), tuple(b)
    if not a or not b:
        raise ValueError(f"cannot multiply shapes {a} and {b}: each needs at least one dimension")
    inner = b[-2] if len(b) > 1 else b[0]
    if a[-1] != inner:
        raise ValueError(f"cannot multiply shapes {a} and {b}: the inner sizes {a[-1]} and {inner} differ")
    batch = a[:-2] if len(b) <= 2 or a[:-2] == b[:-2] else broadcast_shapes(a[:-2], b[:-2])
    if batch is None:
        raise ValueError(f"cannot multiply shapes {a} and {b}: the batches {a[:-2]} and {b[:-2]} do not broadcast")
    return batch + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def check_addend(role: str, shape: Shape, product: Shape) -> None:
    shape = tuple(shape)
    if shape != product[len(product) - len(shape) :] and broadcast_shapes(shape, product) != product:
        raise ValueError(f"{role} has shape {shape}, which does not broadcast to the product's {product}")
