"""What genes have in common: gene sets, their enrichment, and the genes that readers know."""
