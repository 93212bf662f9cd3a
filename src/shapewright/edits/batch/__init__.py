"""Gives a model of one sample a batch, so that each sample gives what it gave alone."""
