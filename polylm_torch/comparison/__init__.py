"""How words are used in corpora, and how that differs between them. Start with study.py."""
