"""The buttons. From a button a job is queued; from a script it is waited for."""

from . import editing, installation, making

CLASSES = (*making.CLASSES, *editing.CLASSES, *installation.CLASSES)
