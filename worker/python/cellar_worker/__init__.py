"""The Python half of Cellar's worker: template.py starts it, and session.py takes the jobs.

It shares an interpreter with cells, and its start-up time is part of a first result's. So the
modules that a template loads import nothing slow: not typing, collections or re. The others are
imported when first needed, inside `with imports.standard_library():`.
"""
