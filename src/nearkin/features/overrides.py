"""What a user can say instead of leaving it to the encoder's guesses."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearkin.errors import InputError
from nearkin.readers.dataset import Dataset
from nearkin.readers.dates import DATE_ORDERS
from nearkin.readers.schema import Schema, resolve_column


@dataclass(frozen=True)
class Overrides:
    """Columns go by name, or by 1-based position in the file."""

    drop: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()  # Use these even if they look like ids.
    numeric: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    date: Sequence[str | int] = ()
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    image_shape: str | Sequence[int] | None = None  # "31x38", (28, 28), "32x32x3" or "none"

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"the date order must be dmy, mdy or ymd, not {self.date_order!r}")

    def roles(self, data: Dataset) -> dict[str, str]:
        """For each column mentioned: "keep", "drop" or its kind."""
        wishes = {
            "keep": self.keep,
            "number": self.numeric,
            "category": self.categorical,
            "text": self.text,
            "date": self.date,
            "drop": self.drop,
        }
        columns = list(Schema.of(data, []).columns)
        roles: dict[str, str] = {}
        for role, choices in wishes.items():
            for choice in [choices] if isinstance(choices, str | int) else choices:
                if not columns:
                    raise InputError(
                        f"{data.source} is not a table, so it has no column {choice!r}"
                    )
                name = resolve_column(choice, columns, data.source)
                if name not in data.columns:
                    raise InputError(f"{name!r} is the target, so it is not a feature")
                if roles.get(name, "keep") not in ("keep", role):
                    raise InputError(f"{name!r} is given as both {roles[name]} and {role}")
                roles[name] = role
        return roles
