"""The soak: many clients use every feature of one supervisor while it is harmed.

See docs/testing.md.
"""
