"""Commands, events and rules. No I/O, no clock and no random ids: they are passed in."""
