"""`datetime`, `timedelta` and `time`, and what they share with `date`. The kernels are in `kernels/time`."""

from tyval._language.families.time import arithmetic, calendar, text

__all__ = ["arithmetic", "calendar", "text"]
