"""The other forms in which a store may hold one text: with a placeholder for a value, or with the value written out.

What is a local value on one machine can be a constant on another, and older stores have no placeholders at all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product

from prefix_snapshot._prefix.local_values import remove_overlaps
from prefix_snapshot._prefix.prefix import LocalValue

_MAX_SINGLE_VALUES = 8
_MAX_FORMS = 1024
_MAX_BYTES = 64 << 20


def list_other_forms(
    text: str, values: Sequence[LocalValue], optional: Sequence[LocalValue], older: Sequence[LocalValue]
) -> Iterator[list[LocalValue]]:
    """Yield other choices of the values that get a placeholder, the likeliest first.

    Today `values` get one. `optional` ones may have had one elsewhere, and `older` are those of an earlier release.
    """
    yield [*older]
    candidates = remove_overlaps(values, optional)
    groups: defaultdict[object, list[LocalValue]] = defaultdict(list)
    for value in candidates:
        groups[value if len(candidates) <= _MAX_SINGLE_VALUES else text[value.start : value.end]].append(value)
    choices = []
    for group in groups.values():
        forms = [group, []] if group[0] in values else [[], group]
        if group[0].kind == "working_folder":
            # On the recording machine, the working folder may have been the checkout.
            forms.append([value._replace(placeholder="<local:checkout>") for value in group])
        choices.append(forms)
    for chosen in islice(product(*choices), 1, min(_MAX_FORMS, _MAX_BYTES // (len(text) + 1) + 2)):
        yield sorted(value for group in chosen for value in group)
