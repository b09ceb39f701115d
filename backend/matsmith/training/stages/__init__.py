"""One file for each network, or each way of teaching it."""
