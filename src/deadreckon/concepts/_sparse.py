"""TopK sparse autoencoders, alone and in ensembles."""

from typing import Any, Self

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._numerics.adam import Adam
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.concepts._dictionary import Dictionary, as_points, spread_of, unit_rows

BATCH = 128
RATE = 0.01


class SparseAutoencoder(Dictionary):
    """Each row is a sum of at most ``active`` of ``atoms`` unit directions. Gao et al. 2024.

    This variant is for thousands of rows: atoms start at rows of the data, and silent ones are not revived. Seeds
    disagree on most atoms, so prefer ``SparseEnsemble``.

    >>> points = np.random.default_rng(0).normal(size=(200, 6))
    >>> int((SparseAutoencoder(8, active=2).fit(points).encode(points) > 0).sum(axis=1).max())
    2
    """

    def __init__(self, atoms: int = 32, *, active: int = 4, steps: int = 400, rng: Seed = 0) -> None:
        if not 1 <= active <= atoms:
            raise OptionError(f"active must be from 1 to the number of atoms, {atoms}, not {active}.")
        self.atoms = atoms
        self.active = active
        self.steps = steps
        self._rng = rng

    def fit(self, embeddings: Any) -> Self:
        points = as_points(embeddings)
        rng = np.random.default_rng(self._rng)
        mean = points.mean(axis=0)
        scale = spread_of(points)
        points = (points - mean) / scale
        seeds = points[rng.integers(len(points), size=self.atoms)]
        atoms = unit_rows(seeds + 0.1 * unit_rows(rng.normal(size=seeds.shape)))
        encoder = atoms / 2
        bias = np.zeros(self.atoms)
        centre = np.zeros(points.shape[1])
        optimiser = Adam([atoms, encoder, bias, centre], RATE)
        for step in range(self.steps):
            batch = points[rng.integers(len(points), size=BATCH)] - centre
            codes = self._top(batch @ encoder.T + bias)
            errors = (codes @ atoms - batch) / BATCH
            by_code = errors @ atoms.T * (codes > 0)
            by_atom = codes.T @ errors
            by_atom -= np.sum(by_atom * atoms, axis=1, keepdims=True) * atoms
            by_bias = by_code.sum(axis=0)
            optimiser.rate = RATE * min(1, 2 * (1 - step / self.steps))
            optimiser.step([by_atom, by_code.T @ batch, by_bias, errors.sum(axis=0) - by_bias @ encoder])
            atoms[:] = unit_rows(atoms)
        self.atoms_ = atoms
        self.centre_ = mean + scale * centre
        self.encoder_ = encoder
        self.bias_ = scale * bias
        return self

    def encode(self, embeddings: Any) -> Array:
        return self._top((as_points(embeddings, len(self.centre_)) - self.centre_) @ self.encoder_.T + self.bias_)

    def _top(self, scores: Array) -> Array:
        np.put_along_axis(scores, np.argpartition(-scores, self.active - 1, axis=1)[:, self.active :], 0, axis=1)
        return np.maximum(scores, 0)


class SparseEnsemble(Dictionary):
    """Several sparse autoencoders as one dictionary. Gadgil, Lin, Lee 2025.

    Bagged members differ by seed, and their reconstructions are averaged. With ``boosted``, each learns what the
    earlier ones leave. ``stability_`` is each atom's mean, over the other members, of its best cosine with their atoms.
    """

    def __init__(
        self, members: int = 3, *, atoms: int = 32, active: int = 4, boosted: bool = False, rng: Seed = 0
    ) -> None:
        if members < 2:
            raise OptionError(f"An ensemble needs two members or more, not {members}. Use SparseAutoencoder.")
        self.members = members
        self.atoms = atoms
        self.active = active
        self.boosted = boosted
        self._rng = rng

    def fit(self, embeddings: Any) -> Self:
        points = as_points(embeddings)
        rng = np.random.default_rng(self._rng)
        self.members_ = []
        for _ in range(self.members):
            member = SparseAutoencoder(self.atoms, active=self.active, rng=rng).fit(points)
            self.members_.append(member)
            if self.boosted:
                points = points - member.decode(member.encode(points))
        self.atoms_ = np.concatenate([member.atoms_ for member in self.members_])
        self.centre_ = self._share * np.sum([member.centre_ for member in self.members_], axis=0)
        best = (self.atoms_ @ self.atoms_.T).reshape(-1, self.members, self.atoms).max(axis=2)
        self.stability_ = (best.sum(axis=1) - 1) / (self.members - 1)
        return self

    def encode(self, embeddings: Any) -> Array:
        points = as_points(embeddings)
        codes = []
        for member in self.members_:
            codes.append(member.encode(points))
            if self.boosted:
                points = points - member.decode(codes[-1])
        return self._share * np.hstack(codes)

    def recurring(self, cosine: float = 0.8) -> list[Array]:
        """The sets of alike atoms that the members agree on, the most stable first. Each set is one concept."""
        free = np.ones(len(self.atoms_), bool)
        found = []
        for at in np.argsort(-self.stability_, kind="stable"):
            if free[at] and self.stability_[at] >= cosine:
                found.append(np.flatnonzero(free & (self.atoms_ @ self.atoms_[at] >= cosine)))
                free[found[-1]] = False
        return [atoms for atoms in found if len(atoms) > 1]

    @property
    def _share(self) -> float:
        return 1.0 if self.boosted else 1 / self.members
