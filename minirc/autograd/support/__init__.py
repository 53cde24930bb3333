"""What the engine needs besides its one idea: checks, conversions, devices, modes and randomness.

None of it changes a gradient, and all of it works on arrays alone.
"""
