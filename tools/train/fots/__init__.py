"""FOTS: the model, its data and its losses. `python -m tools.train.fots --help` lists the commands."""
