"""Installs and repairs the worker's environment.

Nothing here imports bpy or the rest of the add-on, as the installer runs in a process of its own.
"""
