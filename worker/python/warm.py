"""Builds the caches that sessions borrow: see cellar_worker/fonts.py."""
import importlib

importlib.import_module("matplotlib.font_manager")
