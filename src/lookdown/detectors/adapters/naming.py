"""Class names for a model that has none."""


def label_numbers(count: int) -> list[str]:
    """`0`, `1` and so on."""
    return [str(label) for label in range(count)]
