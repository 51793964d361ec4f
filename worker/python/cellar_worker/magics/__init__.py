"""IPython's magics, `!commands` and `name?`. None of it is loaded until a cell needs it.

syntax.py rewrites those lines as calls on `get_ipython()`, which gives the Shell in dispatch.py.
"""
