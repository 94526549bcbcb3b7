"""The parameter types that the metrics share."""

from typing import Annotated

from pydantic import AfterValidator, Field


def _nonzero(theta: float) -> float:
    if theta == 0:
        raise ValueError("any number but 0")
    return theta


Theta = Annotated[float, AfterValidator(_nonzero)]
Alpha = Annotated[float, Field(gt=0)]
