"""Layers that exist to fill a reader's slots. stock_parts.py gives them their names."""
