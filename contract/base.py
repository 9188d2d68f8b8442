"""What every request and every answer has. A request class also declares its operation."""

from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from ..domain.values import DOUBTFUL_GRADES, Grade, Producer, Role
from . import limits
from .fields import EMPTY, AsOf, Name, Source, Text, Word, about

IDENTITY_FIELDS = ("org", "namespace", "agent", "user_id", "session_id")


class Model(BaseModel):
    # Unknown fields are ignored, so that an old client reads a new server's answers.
    model_config = ConfigDict(defer_build=True)


class Notice(Model):
    code: str
    message: str


class Answer(Model):
    warnings: Annotated[list[Notice], about("Anything served but doubtful.")] = EMPTY
    ignored_args: list[str] = Field(
        default_factory=list, exclude_if=lambda names: not names, description="Unknown fields, sorted."
    )
    did_you_mean: dict[str, str] = Field(
        default_factory=dict,
        exclude_if=lambda names: not names,
        description="For each unknown field that is a near miss, the field meant.",
    )


class WriteAnswer(Answer):
    position: Annotated[int, about("The place in the log of its last event, or of the last before it.")] = 0


class ReadAnswer(Answer):
    position: Annotated[int, about("The place in the log that the answer stands at.")] = 0
    stale: Annotated[bool, about("A view had not caught up, so recent writes may be missing.")] = False


A = TypeVar("A", bound=Answer, covariant=True)


class Request(Model, Generic[A]):
    """A subclass's docstring is the operation's description, in the reference and for agents."""

    op: ClassVar[str]
    role: ClassVar[Role] = "viewer"
    answer_type: ClassVar[type[Answer]]
    idempotent: ClassVar[bool] = True
    needs_namespace: ClassVar[bool] = True
    needs_agent: ClassVar[bool] = False
    filters_by_agent: ClassVar[bool] = False
    body_limit: ClassVar[int] = limits.BODY
    screened_apart: ClassVar[str] = ""  # a field of requests, each of which is parsed on its own

    org: Annotated[Word, about("Defaults to the token's.")] = ""
    namespace: Annotated[Word, about("Defaults to the token's.")] = ""
    agent: Annotated[Word, about("Who is calling.")] = ""
    user_id: Annotated[Word, about("The person that it is for. A read then shows no other person's records.")] = ""
    session_id: Annotated[Word, about("The conversation that it comes from.")] = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for argument in cls.__pydantic_generic_metadata__["args"]:
            if isinstance(argument, type):
                cls.answer_type = argument

    @property
    def agent_filter(self) -> str | None:
        return None if self.agent in ("", "*", "-") else self.agent


AgentFilter = Annotated[Word, about("Only records that this agent wrote; `*` is any.")]


class Read(Request[A]):
    as_of: Annotated[AsOf | None, about("Answer as the ledger stood at this position or time.")] = None


class Write(Request[A]):
    role = "proposer"  # the domain keeps a proposer to its own work


class KeyedWrite(Write[A]):
    expected_record_id: Annotated[Name | None, about("Refuse unless this is the key's latest record.")] = None


class WithProvenance(Model):
    grade: Annotated[Grade, about("How well it is established; empty is ungraded.")] = ""
    producer: Annotated[Producer, about("What made it.")] = ""
    source: Annotated[Source, about("Where it came from.")] = ""
    state: Annotated[Word, about("The producer's own word for its standing.")] = ""
    why: Text = Field(default="", validate_default=True, description="Needed when it is held or refused.")

    @field_validator("why")
    @classmethod
    def _explains_doubt(cls, why: str, info: ValidationInfo) -> str:
        if info.data.get("grade") in DOUBTFUL_GRADES and not why.strip():
            raise ValueError(f"is needed when the grade is {info.data['grade']}")
        return why
