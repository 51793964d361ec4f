"""Local stand-ins for the services behind the kubernetes, daytona and modal backends.

Each says where its behaviour comes from. All listen on loopback, and their sandboxes are the
namespaces that `box` makes. Each has `keys` for the backend's section and `env` for the supervisor,
which together point the helper at it; `sandboxes()`, the names of those that exist; and `close()`.
Each can also delay a creation, with the methods of service.Service that speak of that.
"""
