"""Export Scene. All of it runs in other processes, on a copy of the scene, and may destroy that."""
