"""Fully connected networks for tables."""
