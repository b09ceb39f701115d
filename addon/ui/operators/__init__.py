"""The buttons. From a button a job is queued; from a script it is waited for."""

from . import baking, editing, exporting, importing, installation, layering, making

CLASSES = (
    *making.CLASSES,
    *baking.CLASSES,
    *editing.CLASSES,
    *exporting.CLASSES,
    *importing.CLASSES,
    *layering.CLASSES,
    *installation.CLASSES,
)
