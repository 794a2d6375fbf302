"""Every switch of the trained model, and the presets."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Selection = Literal["similarity", "type", "category", "keyword", "hybrid"]
Precision = Literal["auto", "fp32", "bf16", "int8"]


class MileSettings(BaseModel):
    """How a model is built and trained. The defaults are the `fast` preset."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    backbone: str = Field(
        "deepset/roberta-base-squad2",
        min_length=1,
        description="A hub id or a folder: an encoder-decoder or, for the pointer, an encoder.",
    )
    partner: str = Field(
        "",
        exclude_if=lambda name: not name,
        description="A second backbone, which learns the same labels and votes. Few labels do without it.",
    )
    head: Literal["pointer", "generate"] = Field(
        "pointer", description="Point at a span for each slot, or write out the filled template."
    )
    window_words: int = Field(
        0,
        ge=0,
        description="Words read on each side of the trigger. 0 means 20 with few labels, else 30.",
    )
    passage_tokens: int = Field(
        256, ge=32, description="Most tokens of text in a pass. Longer text is read in overlapping passes."
    )
    roles_per_pass: int = Field(
        0, ge=0, description="Roles asked in one pass. 0 means one with few labels, and otherwise 12."
    )
    priors: bool = Field(
        True,
        description="Weigh a span's length and place, how often its role is filled, and other roles' claims.",
    )
    most_values: int = Field(
        0, ge=0, description="Most values for a role. 0 means as many as the labels or the template show."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="Least probability of an answer. Unset, held-out labels choose it."
    )

    retrieval: bool = Field(False, description="Join the states of retrieved instances to the encoder's.")
    instances: int = Field(3, ge=1, description="Instances retrieved for an event.")
    construction: Literal["template+context+filled", "context+filled", "context"] = Field(
        "context+filled", description="What an instance holds."
    )
    instance_tokens: int = Field(
        96, ge=16, description="Length of an instance: 96 is about a sentence, 256 a short document."
    )
    instance_pooling: bool = Field(False, description="Halve each instance by averaging pairs of states.")
    preselection: int = Field(
        12, ge=0, description="Size of the pool that training draws instances from at random. 0 is off."
    )
    selection: Selection = Field("category", description="How the first stage selects instances.")
    second_selection: Selection = Field("hybrid", description="How the second stage selects instances.")
    keyword_threshold: float = Field(
        0.5, ge=0, le=1, description="The weighted vote that makes a word an argument keyword."
    )
    scoring_selector: bool = Field(
        True, description="Retrieve twice as many instances, and keep those that the event attends to most."
    )
    selector_temperature: float = Field(1.0, gt=0, description="Sharpness of the selector's attention.")
    second_stage_epochs: int = Field(
        1, ge=0, description="Epochs with the encoder frozen, when retrieval is on. 0 is off."
    )

    epochs: int = Field(3, ge=1, description="Passes over the labels in the first stage.")
    fewest_steps: int = Field(100, ge=0, description="Small label sets get more epochs, to reach this.")
    batch_size: int = Field(8, ge=1, description="Passages in a training step.")
    learning_rate: float = Field(
        7e-5, gt=0, description="Peak rate for the backbone. With one role a pass, 70% of it is used."
    )
    frozen_layers: int = Field(4, ge=0, description="Lowest encoder layers that are not trained.")
    validation: float = Field(
        0.1, ge=0, le=0.5, description="Share of documents held out. 0 turns off every estimate."
    )
    folds: int = Field(3, ge=1, description="With few labels, cross-validate in this many folds. 1 is off.")
    patience: int = Field(2, ge=1, description="Stop after this many epochs with no held-out gain.")
    refit: bool = Field(
        True, description="After a held-out set has been scored, train one more epoch on all the labels."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the split, the order and the new weights.")
    checkpoint_seconds: float = Field(60, ge=0, description="Time between checkpoints.")
    training_precision: Literal["auto", "fp32", "bf16"] = Field(
        "auto", description="`auto` is mixed precision where the hardware has it."
    )
    precision: Precision = Field(
        "auto", description="Arithmetic for prediction. `auto` is the fastest that keeps the F1."
    )

    @model_validator(mode="after")
    def _pool_holds_the_instances(self) -> Self:
        if 0 < self.preselection < self.instances:
            raise ValueError("preselection must be 0, or at least as large as instances")
        return self

    @property
    def backbones(self) -> list[str]:
        return [name for name in (self.backbone, self.partner) if name]

    @property
    def final_selection(self) -> Selection:
        """The selection that the model was last trained with, which prediction keeps."""
        return self.selection if self.retrieval and not self.second_stage_epochs else self.second_selection


_PLAIN = MileSettings(
    backbone="facebook/bart-base",
    window_words=30,
    roles_per_pass=12,
    priors=False,
    most_values=1,
    threshold=0,
    epochs=4,
    learning_rate=8e-5,
    frozen_layers=0,
    validation=0,
    precision="fp32",
)

PRESETS = {
    "fast": MileSettings(),
    "accurate": MileSettings(partner="FacebookAI/roberta-large", epochs=1, fewest_steps=150, batch_size=12),
    "plain-pointer": _PLAIN,
    "plain-generate": _PLAIN.model_copy(update={"head": "generate"}),
}
