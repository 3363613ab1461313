"""Averages of metrics over classes, or over the groups of a key."""

from typing import get_args

from plmetrics.errors import InputError, check_choice, listing
from plmetrics.tables.averages.base import Averager, KeyAverager
from plmetrics.tables.job import Job
from plmetrics.tables.options import Average

__all__ = ["Averager", "KeyAverager", "averager_for"]


def averager_for(job: Job, average: Average | None, over: str | None) -> Averager:
    """Read `average` and `average_over`, and take what is averaged over out of the job's result."""
    if not isinstance(over, str | None):
        raise InputError(f"`average_over` is a {type(over).__name__}. Give the name of one key.")
    check_choice("average", average, (None, *get_args(Average)))
    if average is None and over is None:
        return Averager(job)
    # Imported here, so that a plain call does not wait for them.
    from plmetrics.tables.averages.over_classes import OverClasses
    from plmetrics.tables.averages.over_key import OverKey
    from plmetrics.tables.averages.pooled_key import PooledKey

    average = average or "macro"
    names_classes = over is None or (over == "class" and not _has_key(job, "class"))
    if job.rules.classes is not None and names_classes:
        job.by_class = False
        return OverClasses(job, average)
    if over is None:
        raise InputError(
            f"`average` is {average!r}, and there is nothing to average over. Give `classes`, or "
            "name a key of `by` in `average_over`."
        )
    key = _key_named(job, over)
    job.leave_out(key)
    return PooledKey(job, key) if average == "micro" else OverKey(job, key, average)


def _has_key(job: Job, name: str) -> bool:
    return any(job.layout.names[key] == name for key in job.by)


def _key_named(job: Job, name: str) -> str:
    """The internal name of the key of `by` that is averaged over."""
    keys = {job.layout.names[key]: key for key in job.by}
    if name not in keys:
        found = f"whose segment keys are {listing(keys)}" if keys else "which has no segment key"
        raise InputError(f"`average_over` is {name!r}. Name a key that is also in `by`, {found}.")
    if any(keys[name] in slice_keys for slice_keys in job.slices.values()):
        raise InputError(f"`average_over` is {name!r}, which `slices` has too. Take it out there.")
    return keys[name]
