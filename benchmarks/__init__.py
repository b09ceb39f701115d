"""Measurements that no test should time."""
