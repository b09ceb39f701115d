"""Runs any checkpoint in the published StableMaterials layout."""
