"""The buttons. From a button a job is queued; from a script it is waited for."""

from . import baking, editing, installation, making

CLASSES = (*making.CLASSES, *baking.CLASSES, *editing.CLASSES, *installation.CLASSES)
