"""`matsmith batch`: a library of materials from a file of prompts."""
