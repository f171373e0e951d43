"""Class names for a model that has none."""


def label_numbers(count: int) -> list[str]:
    return [str(label) for label in range(count)]
