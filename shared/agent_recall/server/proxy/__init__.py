"""The proxy's HTTP side: it passes bytes on, and leaves memory to `features.proxy`."""
