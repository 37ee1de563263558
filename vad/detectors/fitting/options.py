"""The `training` section of a recipe. docs/training.md explains each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from vad.options import Options

Rate = Annotated[float, Field(gt=0, le=1)]


class Augment(Options):
    flip: bool = True
    rotate_degrees: Annotated[float, Field(ge=0, le=180)] = 15.0
    zoom: Annotated[float, Field(ge=0, le=0.5)] = 0.1


class Training(Options):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    test_fold: NonNegativeInt = 0
    pooling: Literal["auto", "top-k", "frames"] = "auto"
    top_k: PositiveInt = 3
    balance: bool = True
    bag_frames: Annotated[int, Field(ge=1, le=1024)] = 32
    epochs: Annotated[int, Field(ge=1, le=10_000)] = 10
    patience: PositiveInt = 3
    batch_size: Annotated[int, Field(ge=1, le=65_536)] = 16
    learning_rate: Rate = 1e-4
    head_learning_rate: Rate = 1e-3
    weight_decay: NonNegativeFloat = 0.01
    place_noise: Annotated[float, Field(ge=0, le=10)] = 1.0
    warm_up: Annotated[float, Field(ge=0, lt=1)] = 0.1
    frozen_layers: NonNegativeInt | Literal["all"] = 0
    batch_norm: Literal["frozen", "train"] = "frozen"
    precision: Literal["auto", "float32"] = "auto"
    augment: Augment = Augment()
    checkpoint_steps: PositiveInt = 500

    @model_validator(mode="after")
    def _test_fold_exists(self) -> Self:
        if self.test_fold >= self.folds:
            raise ValueError(f"test_fold counts from 0, so it should be under {self.folds}")
        return self
