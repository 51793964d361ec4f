"""What a client does with a session. Each module adds its acts to the repertoire."""
from . import calls, cells, copies, frames, lives, runs, stored, threads
from .repertoire import ACTS, Act, favor

__all__ = ["ACTS", "Act", "calls", "cells", "copies", "favor", "frames", "lives", "runs",
           "stored", "threads"]
