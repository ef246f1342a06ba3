"""RoTTA: a teacher and a student that learn from a class-balanced memory of the stream."""

import copy
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import UnsupportedError
from deadreckon.nn.adaptation._learners import Settings, descend, entropy, need_batch_norm, scales_and_shifts
from deadreckon.nn.adaptation._statistics import Robust, install
from deadreckon.nn.tensors import BatchNorm, run

CAPACITY = 64


@dataclass(eq=False)
class Item:
    x: Tensor
    label: int
    uncertainty: float
    """Entropy, as a share of the most possible."""
    born: int


class Memory:
    def __init__(self, capacity: int = CAPACITY) -> None:
        self.capacity = capacity
        self.arrivals = 0
        self.items: list[Item] = []

    def age(self, item: Item) -> float:
        return (self.arrivals - item.born) / self.capacity

    def badness(self, item: Item) -> float:
        return 1 / (1 + math.exp(-self.age(item))) + item.uncertainty

    def offer(self, x: Tensor, label: int, uncertainty: float, classes: int) -> None:
        new = Item(x, label, uncertainty, self.arrivals)
        counts = Counter(item.label for item in self.items)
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
        self.student = model
        self.teacher = copy.deepcopy(model)
        self.memory = Memory()
        self.augment = settings.augment
        self.statistics = install(self.student, Robust) + install(self.teacher, Robust)
        self.optimiser = torch.optim.Adam(scales_and_shifts(model, (BatchNorm,)), settings.rate_or(1e-3))

    def __call__(self, inputs: Any) -> Tensor:
        if not isinstance(inputs, Tensor):
            raise UnsupportedError("rotta keeps inputs in a memory, so it takes a tensor.")
        logits = run(self.teacher, inputs)
        classes = logits.shape[1]
        uncertainties = (entropy(logits) / math.log(classes)).tolist()
        for x, label, uncertainty in zip(inputs, logits.argmax(dim=1).tolist(), uncertainties, strict=True):
            self.memory.offer(x.clone(), label, uncertainty, classes)
            if self.memory.arrivals % CAPACITY == 0:
                self._update()
        return logits

    def _update(self) -> None:
        x = torch.stack([item.x for item in self.memory.items])
        timeliness = torch.tensor([-self.memory.age(item) for item in self.memory.items]).to(x).sigmoid()
        self._learning(True)
        try:
            taught = run(self.teacher, x).softmax(dim=1)
            logs = run(self.student, self.augment(x)).log_softmax(dim=1)
        finally:
            self._learning(False)
        descend(self.optimiser, -(timeliness * (taught * logs).sum(dim=1)).mean())
        for slow, fast in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
            if fast.requires_grad:
                slow.lerp_(fast.detach(), 0.001)

    def _learning(self, learning: bool) -> None:
        for statistics in self.statistics:
            statistics.learning = learning
