"""Writes that hold only while what their author saw is unchanged."""

from collections.abc import Sequence
from dataclasses import dataclass

from .commands import Command, CommandContext, Result, guard_seen
from .errors import PreconditionFailed
from .ownership import is_out_of_reach, owner_of


@dataclass(frozen=True, slots=True)
class AsSeen(Command):
    """Runs all of its commands or none, and answers as the last one does. None of them sees another's events."""

    copies_text = True

    seen: int  # the position at which its author read the keys
    shown: tuple[str, ...]
    commands: tuple[Command, ...]

    def keys_read(self) -> Sequence[str]:
        return [*self.shown, *(key for command in self.commands for key in command.keys_read())]

    def decide(self, context: CommandContext) -> Result:
        guard_seen(context, self.seen)
        streams = (it for it in map(context.key, self.shown) if not is_out_of_reach(context.author, owner_of(it)))
        if changed := [stream.key for stream in streams if stream.changed_at > self.seen]:
            raise PreconditionFailed(f"{', '.join(changed)} changed after position {self.seen}", changed=changed)
        return [command.decide(context) for command in self.commands][-1]
