"""The HTTP routes, one subject a module. The server finds them by itself."""
