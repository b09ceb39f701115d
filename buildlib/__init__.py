"""The parts of build.py. Standard library only, except `demo`, which runs inside bpy."""
