"""Runs cells in the interpreter's own IPython, for sessions that are opened with `ipython`.

The shell is made once, in the template. Only `loading` can be imported without IPython.
"""
