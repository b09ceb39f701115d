"""Trains a checkpoint, stage by stage, from a library of PBR folders."""
