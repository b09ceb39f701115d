"""The buttons. From a button a job is queued; from a script it is waited for."""

from . import editing, making, upkeep

CLASSES = (*making.CLASSES, *editing.CLASSES, *upkeep.CLASSES)
