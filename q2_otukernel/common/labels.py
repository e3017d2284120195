"""Refuse metadata labels that would make other groups than their author meant."""

import re

import pandas as pd

from q2_otukernel.core.errors import InputError, quoted

# What people and sequence archives write where a value is missing.
_MISSING = re.compile(
    r"#?n/?a|nan|null|[-?]|missing(:.*)?|not (applicable|collected|provided)"
    r"|restricted access",
    re.IGNORECASE,
)
_NUMBER = r"[<>~]?\s*[-+]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?\s*%?"
# Labels such as 0%, 5% and 10% are arms of a study if they are this few, and this full.
_MOST_ARMS, _SMALLEST_ARM = 5, 3
# A heading, as its words in lower case, that names batches: seq_run, but not days_in_study.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_BATCHES = re.compile(
    r"(?!.*\b(per|in|to|from|at|on|of|since) )(.* )?(seq|sequencing)?"
    r"(run|batch|plate|lane|flowcell|kit|site|center|centre|clinic|hospital|cohort|study"
    r"|cage|litter|room|tank|pen|block|plot|farm|family|household)"
    r"( ?(id|no|nr|num|number|code))?"
)


def check_groups(values: pd.Series, whole_column: pd.Series) -> None:
    """Check some samples' labels, in a column that QIIME 2 read as categorical."""
    _require_clean_labels(values)
    sizes = values.value_counts().sort_index()
    if len(sizes) <= 2:
        return
    if odd := _not_numbers(values):
        arms = len(sizes) <= _MOST_ARMS and sizes.min() >= _SMALLEST_ARM
        like_numbers = sizes.index.str.fullmatch(_NUMBER)
        commas = any("," in label for label in odd)
        if like_numbers.sum() > max(2, len(sizes) / 2) and (commas or not arms):
            raise _stray(values, f"Not numbers: {quoted(odd)}")
    # With no such row either, the user declared a column of numbers categorical.
    elif odd := _not_numbers(whole_column):
        raise _stray(values, f"The rows of other samples have {quoted(odd)}")


def check_covariate(values: pd.Series) -> None:
    """Refuse numbered batches. A line through them would leave most of their effect in."""
    heading = " ".join(_WORD.findall(values.name)).lower()
    if values.dtype.kind != "f" or not _BATCHES.fullmatch(heading):
        return
    if not (values % 1).any() and 2 < values.nunique() <= len(values) / 2:
        numbers = quoted(f"{number:.0f}" for number in sorted(set(values)))
        raise InputError(
            f"Declare {values.name!r} categorical, in the metadata's #q2:types row; or "
            f"rename it, if it is a quantity. Its numbers look like labels ({numbers}), "
            "and as numbers only a trend along them would be adjusted for."
        )


def check_subjects(values: pd.Series) -> None:
    if values.dtype.kind != "f":
        _require_clean_labels(values)
    elif (fractions := values % 1 != 0).any():
        raise InputError(
            f"Declare {values.name!r} categorical, in the metadata's #q2:types row. Read "
            "as numbers, 1.1 and 1.10 are one subject, and it has "
            f"{quoted(values[fractions].unique())}."
        )


def _require_clean_labels(values: pd.Series) -> None:
    spellings: dict[str, list[str]] = {}
    for label in sorted(labels := set(values)):
        spellings.setdefault(" ".join(label.casefold().split()), []).append(label)
    if alike := [label for each in spellings.values() if len(each) > 1 for label in each]:
        raise InputError(
            f"Spell each label of {values.name!r} one way. These differ only in letter "
            f"case or spaces: {quoted(alike)}."
        )
    if "+" in labels:
        labels.discard("-")
    if words := sorted(filter(_MISSING.fullmatch, labels)):
        raise InputError(
            f"Leave a cell of {values.name!r} empty where its value is missing, or rename "
            f"the label if it is a real one. Found {quoted(words)}, in samples "
            f"{quoted(values.index[values.isin(words)])}."
        )


def _not_numbers(values: pd.Series) -> list[str]:
    return sorted(set(values[pd.to_numeric(values, errors="coerce").isna()]))


def _stray(values: pd.Series, found: str) -> InputError:
    return InputError(
        f"Write only numbers in {values.name!r}, with a decimal point, and leave missing "
        f"ones empty. {found}. If its values are groups, give them names that start with "
        "a letter."
    )
