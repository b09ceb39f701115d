"""The tuned modules and their kernels."""
