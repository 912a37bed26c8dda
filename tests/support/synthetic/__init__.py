"""Inputs that are written rather than recorded, so that every figure in them is known."""
