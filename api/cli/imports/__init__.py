"""The parts of `decisis import`. Each kind of input is checked whole, and only then sent."""
