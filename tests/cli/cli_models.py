"""Small models with one known fault each, for the tests of settings and hooks."""

from graphs import parse


def sound(opset=17):
    """`check` has nothing to say, though a fix would write shapes and remove the Identity."""
    return parse("(float[2] x) => (float[2] y) { a = Identity(x) y = Relu(a) }", opset=opset)


def unshaped():
    """resize-without-shape, which is fixable."""
    return parse(
        """(float[n, 1, 2, 2] x) => (float[n, 1, 4, 4] y) {
            r = Resize(x, "", scales)
            a = Identity(r)
            y = Relu(a)
        }""",
        scales=[1.0, 1, 2, 2],
    )


def incurable():
    """The warning unknown-operator and the note unknown-shape."""
    text = "(float[2] x) => (float[2] y, int64[1, k] z) { y = HardSwish(x) z = NonZero(x) }"
    return parse(text, opset=13)


def activations():
    """A target that lacks either operator has a cure."""
    return parse("(float[2] x) => (float[2] y) { a = HardSwish(x) y = Softsign(a) }")


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
