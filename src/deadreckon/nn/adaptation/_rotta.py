"""RoTTA: a teacher and a student that learn from a class-balanced memory of the stream."""

import copy
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError
from deadreckon.nn.adaptation._learners import Settings, descend, entropy, need_batch_norm, scales_and_shifts
from deadreckon.nn.adaptation._statistics import Robust, install
from deadreckon.nn.tensors import BatchNorm, run

CAPACITY = 64


@dataclass(eq=False)
class Item:
    x: Tensor
    label: int
    doubt: float
    """Entropy, as a share of the most possible."""
    born: int


class Memory:
    def __init__(self, capacity: int = CAPACITY) -> None:
        self.capacity, self.arrivals = capacity, 0
        self.items: list[Item] = []

    def age(self, item: Item) -> float:
        return (self.arrivals - item.born) / self.capacity

    def badness(self, item: Item) -> float:
        return 1 / (1 + math.exp(-self.age(item))) + item.doubt

    def offer(self, x: Tensor, label: int, doubt: float, classes: int) -> None:
        new, counts = Item(x, label, doubt, self.arrivals), Counter(item.label for item in self.items)
        if counts[label] >= self.capacity / classes:
            rivals = [item for item in self.items if item.label == label]
        elif len(self.items) >= self.capacity:
            largest = max(counts.values())
            rivals = [item for item in self.items if counts[item.label] == largest]
        else:
            rivals = []
        if not rivals:
            self.items.append(new)
        elif self.badness(worst := max(rivals, key=self.badness)) > self.badness(new):
            self.items[self.items.index(worst)] = new
        self.arrivals += 1


class RoTTA:
    def __init__(self, model: nn.Module, settings: Settings) -> None:
        need_batch_norm(model)
        self.student, self.teacher, self.memory, self.augment = model, copy.deepcopy(model), Memory(), settings.augment
        self.statistics = install(self.student, Robust) + install(self.teacher, Robust)
        self.optimiser = torch.optim.Adam(scales_and_shifts(model, (BatchNorm,)), settings.rate_or(1e-3))

    def __call__(self, inputs: Any) -> Tensor:
        if not isinstance(inputs, Tensor):
            raise InputError("rotta keeps inputs in a memory, so it takes a tensor.")
        logits = run(self.teacher, inputs)
        classes = logits.shape[1]
        doubts = (entropy(logits) / math.log(classes)).tolist()
        for x, label, doubt in zip(inputs, logits.argmax(dim=1).tolist(), doubts, strict=True):
            self.memory.offer(x.clone(), label, doubt, classes)
            if self.memory.arrivals % CAPACITY == 0:
                self._update()
        return logits

    def _update(self) -> None:
        x = torch.stack([item.x for item in self.memory.items])
        timeliness = torch.tensor([-self.memory.age(item) for item in self.memory.items]).to(x).sigmoid()
        self._learning(True)
        try:
            taught, logs = run(self.teacher, x).softmax(dim=1), run(self.student, self.augment(x)).log_softmax(dim=1)
        finally:
            self._learning(False)
        descend(self.optimiser, -(timeliness * (taught * logs).sum(dim=1)).mean())
        for slow, fast in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
            if fast.requires_grad:
                slow.lerp_(fast.detach(), 0.001)

    def _learning(self, learning: bool) -> None:
        for statistics in self.statistics:
            statistics.learning = learning
