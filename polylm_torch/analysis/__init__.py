"""Looking at what models have learned."""
