"""The `[image]` settings."""

from typing import ClassVar

from pydantic import Field

from covey_core.settings import CommaList, Section

DEFAULT_CLASSIFIER = "prithivMLmods/Bird-Species-Classifier-526"


class ImageSettings(Section):
    table: ClassVar[str] = "image"

    classifier: str | None = Field(None, description="A hub name or a folder. One named here is never replaced.")
    general_classifier: str = Field(
        "microsoft/resnet-50",
        description="An ImageNet model: it says whether there is a bird, and stands in for the default classifier.",
    )
    encoder: str = Field("facebook/dinov2-small", description="Makes the embeddings from which photos are learned.")
    unsure_below: float = Field(0.5, ge=0, le=1)
    species: CommaList = Field([], description="The local species, to which candidates are limited.")
