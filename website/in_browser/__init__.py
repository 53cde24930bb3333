"""The site's own Python that runs in a visitor's browser. worker.js calls a module's `reply`."""
