"""Variables, local distributions, networks, factor graphs and evidence. Data, no inference."""
