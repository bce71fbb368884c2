"""The named options of a product, as the native module takes them, and warnings about a call."""

import inspect
import warnings
from typing import Literal

from ._dtypes import COMPLEX, INTEGER, TRAITS

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]
Accuracy = Literal["default", "strict", "fast", "tf32"]
Gate = Literal["halves", "interleaved"]
Overflow = Literal["wrap", "raise"]
Options = tuple[complex, complex, int, int, bool, str | None]  # alpha, beta, activation, accuracy, invariance, device

ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")
ACCURACIES = ("default", "strict", "fast", "tf32")
GATES = (None, "halves", "interleaved")
OVERFLOWS = ("wrap", "raise")


def choice(role: str, value: object, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{role} is {value!r}; the choices are {', '.join(map(repr, choices))}")
    return choices.index(value)


def plain_options(activation: str | None, accuracy: str, batch_invariant: bool) -> Options | None:
    """For a product without alpha and beta. None stands for the defaults, and is quicker to read."""
    if activation is None and accuracy == "default" and not batch_invariant:
        return None
    codes = choice("activation", activation, ACTIVATIONS), choice("accuracy", accuracy, ACCURACIES)
    return 1, 0, *codes, batch_invariant, None


def warn(message: str) -> None:
    """Warns at the line that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "tilemm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def check_fusion(options: Options, written: str) -> Options:
    """Refuses what the library would, for a product that runs later. Each scalar gets the kind of the sum."""
    alpha, beta, activation = options[:3]
    kind = TRAITS[written].kind
    if activation and (kind == COMPLEX or (kind == INTEGER and ACTIVATIONS[activation] != "relu")):
        raise ValueError(f"activation is {ACTIVATIONS[activation]!r}, which a product of type {written} cannot take")

    def convert(role: str, value: complex) -> complex:
        if (kind != COMPLEX and value.imag) or (kind == INTEGER and value.real % 1 != 0):
            raise ValueError(f"{role} is {value}, which a product of type {written} cannot take")
        return int(value.real) if kind == INTEGER else value if value.imag else float(value.real)

    return convert("alpha", alpha), convert("beta", beta), activation, *options[3:]
