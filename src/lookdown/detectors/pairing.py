"""The rules that decide, by name, which of a detector's classes stand for which of the data's.

Here `own` is always the detector's class names, in the order of its labels, and `theirs` the data's.
"""

from collections.abc import Collection, Sequence

from lookdown.scenes.nouns import Kind, class_key, common_kind, kind_of, names_a_whole_kind

_BYSTANDERS = {Kind.PERSON, Kind.ANIMAL}


def index_of(name: str, names: Sequence[str]) -> int | None:
    """Where a class is among others, in this spelling or else in another."""
    if name in names:
        return names.index(name)
    keys = [class_key(each) for each in names]
    return keys.index(class_key(name)) if class_key(name) in keys else None


def stands_for_kind(general: str, name: str) -> bool:
    """Whether `general` names a whole kind, and `name` is a class of it. Vehicles take in cycles."""
    if not names_a_whole_kind(general) or kind_of(name) is None:
        return False
    return common_kind([general, name]) is kind_of(general)


def pair_apart(own: Sequence[str | None], theirs: Sequence[str], in_use: Collection[str]) -> list[int | None]:
    """For each of the detector's classes, the label of the data's class that it stands for, if any.

    They pair by name. Failing that, the data's only class of a kind pairs with the detector's classes of that
    kind where one side names the whole kind: `car` and `van` with `vehicle`, or `boat` with `ship`.
    """
    labels = [None if name is None else index_of(name, theirs) for name in own]
    kinds_in_use = [kind_of(name) for name in in_use]
    for label, their_name in enumerate(theirs):
        kind = kind_of(their_name)
        if label in labels or their_name not in in_use or kind is None or kinds_in_use.count(kind) > 1:
            continue
        for index, name in enumerate(own):
            if name is None or labels[index] is not None or kind_of(name) is not kind:
                continue
            if names_a_whole_kind(name) or names_a_whole_kind(their_name):
                labels[index] = label
    return labels


def usual_targets(own: Sequence[str]) -> list[int]:
    """The labels that count where the data does not say what its targets are.

    All do, unless the detector also knows people or animals: a kite seen in a patch is no false vehicle.
    Then its road vehicles count, or else its boats and aircraft.
    """
    kinds = [kind_of(name) for name in own]
    if _BYSTANDERS & set(kinds):
        for wanted in ({Kind.VEHICLE}, {Kind.BOAT, Kind.AIRCRAFT}):
            if labels := [label for label, kind in enumerate(kinds) if kind in wanted]:
                return labels
    return list(range(len(own)))


def of_shared_kinds(own: Sequence[str], theirs: Sequence[str]) -> list[int]:
    """The detector's labels that count against the data's classes when those are merged.

    They are those of the kinds that both sides have. People and animals count only if nothing else does.
    """
    own_kinds, their_kinds = _kinds(own), _kinds(theirs)
    if not any(own_kinds):
        return list(range(len(own)))
    named = [label for label, name in enumerate(own) if index_of(name, theirs) is not None]
    if not any(their_kinds):
        return named if named and None in own_kinds else usual_targets(own)
    shared = set(their_kinds) - {None, Kind.STRUCTURE}
    labels = [label for label, kind in enumerate(own_kinds) if kind in shared or label in named]
    return [label for label in labels if own_kinds[label] not in _BYSTANDERS] or labels


def covered_by(counted: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """The data's classes that the detector's `counted` ones look for.

    That is all of them where the names on either side say nothing of their kinds.
    """
    counted_kinds, their_kinds = set(_kinds(counted)), _kinds(theirs)
    if not any(counted_kinds) or not any(their_kinds):
        return list(theirs)
    return [
        name
        for name, kind in zip(theirs, their_kinds, strict=True)
        if kind in counted_kinds - {None, Kind.STRUCTURE}
        or index_of(name, counted) is not None
        or any(stands_for_kind(general, name) for general in counted)
    ]


def _kinds(names: Sequence[str]) -> list[Kind | None]:
    """Each class's kind. Where all the known ones are of one kind, the unknown are taken to be of it too."""
    usual = common_kind(name for name in names if kind_of(name))
    return [kind_of(name) or usual for name in names]
