"""ResRoFa-MT (Hong, Sayeed and Demberg 2018), a model of who does what to whom. docs/events.md describes it.

It stands beside PolyLM, and no part of the port depends on it.
"""
