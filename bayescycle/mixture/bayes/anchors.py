"""Genes whose cluster is taken as known, so that a posterior is about the clusters of the fit.

A continuum can be cut in many ways that fit about equally well. Each is a mode of the posterior,
and draws from several would average curves that have only a number in common. So the genes that
belong most surely to each cluster are held in it (Kunkel and Peruggia 2020, arXiv:1805.08304).
An anchor of cluster j has the density π_j f_j(y), in place of Σ_k π_k f_k(y).
Near the fit the two hardly differ, while any mixture without that cluster becomes improbable.
"""

from typing import NamedTuple, Self

import numpy as np

from bayescycle.mixture import rules


class Anchors(NamedTuple):
    """Positions among the genes, and the cluster that each is held in; none by default."""

    genes: np.ndarray = np.empty(0, int)
    clusters: np.ndarray = np.empty(0, int)

    @classmethod
    def surest(cls, memberships: np.ndarray) -> Self:
        """Return the anchors of each cluster in turn, given (clusters, genes)."""
        # The other clusters' share still ranks the genes whose own has rounded to 1.
        ranked = np.sort(memberships, axis=0)[:-1].sum(axis=0).argsort(kind="stable")
        labels = memberships.argmax(axis=0)
        each = [ranked[labels[ranked] == k][: rules.ANCHORS] for k in range(len(memberships))]
        genes = np.concatenate(each)
        return cls(genes, labels[genes])

    def log_allowed(self, clusters: int, genes: int) -> np.ndarray:
        """Return 0 where a gene may be in a cluster and −∞ where not, as (clusters, genes)."""
        allowed = np.zeros((clusters, genes))
        allowed[:, self.genes] = -np.inf
        allowed[self.clusters, self.genes] = 0.0
        return allowed
