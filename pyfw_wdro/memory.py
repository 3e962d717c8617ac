"""Refuses a job that cannot fit, before it allocates."""

from pyfw_wdro.errors import InputError

VECTORS = 16  # as long as the decision or a scenario, that a solve holds at least
_SMALL = 2**28  # bytes, below which nobody is asked


def check_memory(what: str, numbers: float, remedy: str) -> None:
    if 8 * numbers > _SMALL:
        import psutil

        free = psutil.virtual_memory().available
        if 8 * numbers > free:
            raise InputError(
                f"{what} needs about {numbers / 2**27:,.1f} GiB of memory; {free / 2**30:.1f} GiB are free. {remedy}"
            )
