"""The profile itself. Whoever calls through it has at most a proposer's rights, with any token or none."""

from ....application.handlers import OPERATIONS
from ....domain.errors import Problem, ValidationFailed
from ....formats.output.rows import without_own_namespace
from ..calls import Json, Perform, Performed, naming_tools, read_call, tool_named
from ..peer import Peer
from .brief import DEFAULT_ROOM, LEAST_ROOM, filled, within
from .listing import INSTRUCTIONS, PROMPTS, TOOLS
from .tools import HANDLERS

_TOOL_OF = {
    "decision.check": "decisis_check",
    "decision.precedents": "decisis_precedents",
    "decision.record": "decisis_record",
    "decision.propose": "decisis_record with propose",
    "decision.outcome": "decisis_outcome",
    "decision.get": "decisis_show",
    "memory.set": "decisis_fact",
    "memory.find": "decisis_fact",
}
_LONGEST_REFUSAL = 1_000


class AgentProfile:
    instructions = INSTRUCTIONS
    prompts = PROMPTS

    def listing(self) -> list[Json]:
        return [{"name": name, **tool} for name, tool in TOOLS.items()]

    async def call(self, name: str, arguments: Json, peer: Peer, perform: Perform) -> Performed:
        handler, arguments = tool_named(name, HANDLERS), dict(arguments)
        room = _room(arguments.pop("max_chars", None))
        if peer.name.strip():
            arguments.pop("agent", None)  # under another's name, a model would own that other's decisions
        done: list[Performed] = []

        async def ask(op: str, fields: Json) -> Json:
            done.append(await perform(read_call(OPERATIONS[op], fields, peer._replace(is_proposer=True))))
            return without_own_namespace(done[-1].answer, done[-1].asked.get("also") or ())

        answer = await handler(ask, arguments)
        warnings = dict.fromkeys(warning for it in done for warning in _warnings(naming_tools(it.answer, _TOOL_OF)))
        can_repeat = "max_chars" in TOOLS[name]["inputSchema"]["properties"]
        brief = within(room, filled({"warnings": list(warnings)}) | answer, can_repeat=can_repeat)
        return Performed(brief, any(it.replayed for it in done), arguments)

    def reword(self, detail: Json) -> Json:
        message = naming_tools(detail, _TOOL_OF)["message"]
        return {"code": detail["code"], "message": message[:_LONGEST_REFUSAL] + "…" * (len(message) > _LONGEST_REFUSAL)}


def _room(given: object) -> int:
    if given in (None, "", 0):
        return DEFAULT_ROOM
    if not (str(given).isdecimal() and len(str(given)) < 10 and int(str(given)) >= LEAST_ROOM):
        raise ValidationFailed.of([Problem("max_chars", f"must be a whole number, {LEAST_ROOM} or more")])
    return int(str(given))


def _warnings(answer: Json) -> list[str]:
    said = [it["message"] for it in answer["warnings"] if it["code"] != "no_close_precedent"]  # the result says so
    for name in answer.get("ignored_args", ()):
        meant = answer.get("did_you_mean", {}).get(name)
        said.append(f"{name[:100]} is no argument, and was ignored" + (f"; did you mean {meant}?" if meant else ""))
    said += ["Recent writes may be missing."] * bool(answer.get("stale"))
    return said + ["A limit left some out; ask about less."] * bool(answer.get("truncated"))
