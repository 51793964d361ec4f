"""What a client does with a session. Each module adds its acts to the repertoire."""
from . import calls, cells, copies, frames, lives, runs, stored
from .repertoire import ACTS, Act

__all__ = ["ACTS", "Act", "calls", "cells", "copies", "frames", "lives", "runs", "stored"]
