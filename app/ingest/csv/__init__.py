"""Delimited text, as loggers and spreadsheets write it."""
