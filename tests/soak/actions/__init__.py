"""What a client does with a session. Each module adds its actions to the registry."""
from . import (calls, cells, copies, files, frames, endings, network, processes, runs, stored,
               threads)
from .registry import ACTIONS, Action, favor

__all__ = ["ACTIONS", "Action", "calls", "cells", "copies", "favor", "files", "frames", "endings",
           "network", "processes", "runs", "stored", "threads"]
