"""Maps and tables as files."""
