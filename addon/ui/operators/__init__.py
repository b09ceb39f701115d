"""The buttons. From a button a job is queued; from a script it is waited for."""

from . import (
    baking,
    editing,
    exporting,
    importing,
    installation,
    layering,
    making,
    painting,
    photos,
    scenes,
)

CLASSES = (
    *making.CLASSES,
    *baking.CLASSES,
    *editing.CLASSES,
    *exporting.CLASSES,
    *scenes.CLASSES,
    *importing.CLASSES,
    *painting.CLASSES,
    *photos.CLASSES,
    *layering.CLASSES,
    *installation.CLASSES,
)
