"""Typed options, and choosing a method by name."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)


def unknown(kind: str, name: str, known: Iterable[str]) -> ValueError:
    """The error for a mistyped name, with the nearest right one."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ValueError(f"Unknown {kind} {name!r}.{hint} Choices: {', '.join(names) or 'none'}.")


# Field annotation for a list, which the command line gives with spaces between.
Spaced = BeforeValidator(
    lambda given: given.replace(",", " ").split() if isinstance(given, str) else given
)


class Options(BaseModel):
    """A method whose fields are its options. Text is converted and typos are refused."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
    name: ClassVar[str] = ""
    # For the catalogue, beside the docstrings of the class and of its fields.
    citation: ClassVar[str] = ""
    needs: ClassVar[str] = ""
    deviations: ClassVar[tuple[str, ...]] = ()  # choices that the paper leaves open, corrections

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown(f"{cls.__name__} option", key, cls.model_fields)
        return given

    @model_serializer(mode="wrap")
    def _with_name(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"name": self.name, **dump(self)} if self.name else dump(self)


def by_name[Method: Options](*methods: type[Method]) -> dict[str, type[Method]]:
    return {method.name: method for method in methods}


def choose[Method: Options](
    kind: str, choices: Mapping[str, type[Method]], given: Any, default: str
) -> Method:
    """Build a method from its name, or from `{"name": ..., option: ...}`; objects pass as is."""
    if isinstance(given, str):
        given = {"name": given}
    if not isinstance(given, Mapping):
        return given
    options = dict(given)
    name = options.pop("name", default)
    if name not in choices:
        raise unknown(kind, name, choices)
    return choices[name](**options)


def one_of(kind: str, choices: Mapping[str, type[Options]], default: str) -> BeforeValidator:
    """Field annotation for an option that is itself a method."""
    return BeforeValidator(lambda given: choose(kind, choices, given, default))
