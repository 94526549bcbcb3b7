"""The types of options that several datasets share."""

from typing import Annotated

from pydantic import Field

Count = Annotated[int, Field(gt=0)]
Hertz = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(allow_inf_nan=False)]
Size = Count | Annotated[list[Count], Field(min_length=2, max_length=2)]
Band = Annotated[list[Hertz], Field(min_length=2, max_length=2)]
Channels = Annotated[list[str], Field(min_length=1)]
Events = list[str | int] | dict[str | int, str | int]
