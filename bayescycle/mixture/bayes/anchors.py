"""Genes whose cluster is taken as known, so that a posterior is about the clusters of the fit.

A continuum can be cut in many ways that fit about equally well. Each is a mode of the posterior,
and draws from several would average curves that have only a number in common. So the genes that
belong most surely to each cluster are held in it (Kunkel and Peruggia 2020, arXiv:1805.08304).
An anchor of cluster j has the density π_j f_j(y), in place of Σ_k π_k f_k(y).
Near the fit the two hardly differ, while any mixture without that cluster becomes improbable.
"""

import numpy as np

from bayescycle.mixture import rules

FREE = -1


def choose_anchors(memberships: np.ndarray) -> np.ndarray:
    """Return the cluster that each gene is held in, or `FREE`, given (clusters, genes)."""
    labels, anchors = memberships.argmax(axis=0), np.full(memberships.shape[1], FREE)
    # The other clusters' share still ranks the genes whose own has rounded to 1.
    doubts = np.sort(memberships, axis=0)[:-1].sum(axis=0)
    for cluster in range(len(memberships)):
        members = np.flatnonzero(labels == cluster)
        anchors[members[doubts[members].argsort(kind="stable")[: rules.ANCHORS]]] = cluster
    return anchors


def log_allowed(anchors: np.ndarray, clusters: int) -> np.ndarray:
    """Return 0 where a gene may be in a cluster and −∞ where it may not, as (clusters, genes)."""
    return np.where((anchors == FREE) | (anchors == np.arange(clusters)[:, None]), 0.0, -np.inf)
