"""Tries real libraries in every kind of copy, and prints the table of docs/snapshots.md.

It runs on the Python that has the libraries, so that it can open their databases from outside.
"""
