"""The job queue and the worker that serves it."""
