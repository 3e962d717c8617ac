"""Refuses a job that cannot fit, before it allocates."""

from pyfw_wdro.errors import InputError

VECTORS = 16  # a solve holds at least this many vectors as long as the decision or a scenario
_SMALL = 2**28  # bytes; a smaller job is not checked, which saves importing psutil


def check_memory(what: str, numbers: float, remedy: str) -> None:
    """Raise `InputError` if `numbers` doubles do not fit in the free memory."""
    if 8 * numbers > _SMALL:
        import psutil

        free = psutil.virtual_memory().available
        if 8 * numbers > free:
            raise InputError(
                f"{what} needs about {numbers / 2**27:,.1f} GiB of memory; {free / 2**30:.1f} GiB are free. {remedy}"
            )
