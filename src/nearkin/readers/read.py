"""The way in: a path, "-", an embedded data set's name, a frame or an array becomes a Dataset.

To train:    data = labelled_rows(split_target(read(source), target))     # readers.target
             targets = make_targets(data)                                 # readers.labels
             encoder = Encoder.fit(data[training_rows])                   # features.encoder
             (`data.test`, if the file holds one, has the same layout and its own labels)
To predict:  for chunk in read_chunks(source, like=encoder.schema): encoder.transform(chunk)
To score:    data = labelled_rows(read(source, like=encoder.schema))
             targets = match_labels(data, classes)
"""

from collections.abc import Iterator
from typing import Any

from nearkin.readers.dataset import Dataset, ReadOptions
from nearkin.readers.schema import Schema


def read(source: Any, options: ReadOptions | None = None, like: Schema | None = None) -> Dataset:
    """Read all of a source. With `like`, match it to a model's columns and split off any labels."""
    raise NotImplementedError


def read_chunks(
    source: Any, options: ReadOptions | None = None, like: Schema | None = None
) -> Iterator[Dataset]:
    """Like `read`, a piece at a time."""
    raise NotImplementedError
